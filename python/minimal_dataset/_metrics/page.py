"""A summary as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import html
import importlib.resources
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from minimal_dataset._metrics import report
from minimal_dataset._metrics.overlays import Mark, Overlays, colour
from minimal_dataset._metrics.thumbnails import Images, data_url, pictures
from minimal_dataset._metrics.units import printable, time_text

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_BAD_SAMPLES_SHOWN = 100
_NO_OVERLAYS = Overlays()


class _Markup(str):
    """HTML. Every other value that goes into a page is escaped."""

    __slots__ = ()


def _tag(name: str, *content: object, **attributes: str) -> _Markup:
    """An attribute's name may end in an underscore, which is dropped."""
    inner = "".join(
        part if isinstance(part, _Markup) else html.escape(printable(str(part))) for part in content
    )
    pairs = "".join(f' {k.rstrip("_")}="{html.escape(v)}"' for k, v in attributes.items() if v)
    return _Markup(f"<{name}{pairs}>" + ("" if name in ("img", "meta") else f"{inner}</{name}>"))


def _bar(share: float, is_blamed: bool = False) -> _Markup:
    width = f"width:{min(share, 1):.1%}"
    filled = _tag("span", style=width, class_="blamed" * is_blamed)
    return _tag("td", _tag("span", filled), class_="bar")


def _table(head: Sequence[str], rows: Iterable[Sequence[object]], kind: str = "") -> _Markup:
    """A cell that is markup is a whole cell."""
    lines = [_tag("tr", *(_tag("th", cell) for cell in head))] if head else []
    for row in rows:
        lines.append(_tag("tr", *(c if isinstance(c, _Markup) else _tag("td", c) for c in row)))
    return _tag("div", _tag("table", *lines, class_=kind), class_="wide")


def _stages(summary: dict[str, Any]) -> Iterator[_Markup]:
    stages = {name: stage for name, stage in summary["stages"].items() if stage["count"]}
    longest = max(stage["total"] for stage in stages.values()) or 1
    blamed = "fetch" if summary["bottleneck"] == "storage" else summary["bottleneck"]
    rows = (
        (
            name,
            _bar(stage["total"] / longest, name == blamed),
            f"{stage['count']:,}",
            *(time_text(stage[key]) for key in report.STAGE_TIMES),
        )
        for name, stage in stages.items()
    )
    yield _tag("h2", "Time by stage")
    yield _table(("stage", "", "count", *report.STAGE_TIMES), rows)
    note = 'Totals are summed over threads. "wait" is the training loop, waiting for a batch.'
    yield _tag("p", _tag("small", note))


def _chart(title: str, ends: list[float], values: list[float], top: float, scale: str) -> _Markup:
    steps = "".join(
        f"V{100 - 100 * min(value / top, 1):.1f}H{1000 * end / ends[-1]:.1f}"
        for end, value in zip(ends, values, strict=True)
    )
    area = _tag("path", d=f"M0 100{steps}V100Z")
    return _tag(
        "figure",
        _tag("figcaption", _tag("b", title), _tag("span", f"0 to {scale}")),
        _tag("svg", _tag("title", title), area, viewBox="0 0 1000 100", preserveAspectRatio="none"),
        _tag("div", _tag("span", "0"), _tag("span", time_text(ends[-1])), class_="axis"),
    )


def _charts(summary: dict[str, Any]) -> Iterator[_Markup]:
    timeline, queues = summary["timeline"], summary["queues"]
    ends, rates = timeline["seconds"], timeline["samples_per_second"]
    fastest = max(*rates, 1)
    charts = [
        _chart("Training waits", ends, timeline["wait_fraction"], 1, "100%"),
        _chart("Samples a second", ends, rates, fastest, f"{fastest:,.0f}"),
    ]
    for name, unit, top in (("staging", "samples", "peak"), ("batch", "batches", "capacity")):
        if queues[name]["capacity"]:
            most = max(queues[name][top], 1)
            title = f"{name.title()} queue"
            charts.append(_chart(title, ends, timeline[name], most, f"{most:,} {unit}"))
    yield _tag("h2", "Over time")
    yield _tag("div", *charts, class_="charts")


def _workers(summary: dict[str, Any]) -> Iterator[_Markup]:
    rows = [
        (
            number,
            _bar(worker["busy"] / summary["seconds"]),
            f"{worker['samples']:,}",
            time_text(worker["busy"]),
            time_text(worker["idle"]),
        )
        for number, worker in enumerate(summary["workers"])
    ]
    if rows:
        yield _tag("h2", "Workers")
        yield _table(("worker", "", "samples", "busy", "idle"), rows)


def _bad_samples(summary: dict[str, Any]) -> Iterator[_Markup]:
    keys, shown = ("index", "key", "file", "cause"), summary["bad_samples"][:_BAD_SAMPLES_SHOWN]
    if shown:
        yield _tag("h2", f"Bad samples: {len(shown):,} of {summary['bad_sample_count']:,}")
        yield _table(keys, ([bad[key] for key in keys] for bad in shown), "text")


def _mark(mark: Mark, kind: str) -> _Markup:
    style = f"left:{mark.left:.3%};top:{mark.top:.3%};--tint:#{bytes(colour(mark.number)).hex()}"
    if kind == "box":
        style += f";width:{max(mark.width, 0):.3%};height:{max(mark.height, 0):.3%}"
    # A label is above its box, as far as the image has room.
    rise = f"top:max(-1.2em,{-mark.top / max(mark.height, 1e-6):.0%})"
    label = [_tag("span", mark.label, style=rise)] if str(mark.label) else []
    return _tag("div", *label, class_=kind, style=style)


def _frame(
    picture: torch.Tensor, overlays: Overlays, index: int, height: int, width: int
) -> _Markup:
    """It has the image's own aspect, which the picture's rounded sides may not."""
    layers = [_tag("img", src=data_url(picture), alt=f"image {index}")]
    if (tint := overlays.tint(index, height, width, picture.shape[1:])) is not None:
        layers.append(_tag("img", src=data_url(tint), alt=f"mask {index}", class_="mask"))
    layers += (_mark(mark, "box") for mark in overlays.box_marks(index, height, width))
    layers += (_mark(mark, "keypoint") for mark in overlays.keypoint_marks(index, height, width))
    style = f"width:{min(width / height, 1):.3%};aspect-ratio:{width}/{height}"
    return _tag("div", *layers, class_="frame", style=style)


def _thumbnails(
    images: Images, captions: Sequence[object], overlays: Overlays
) -> Iterator[_Markup]:
    shown, note = pictures(images)
    overlays.check(len(images))
    figures = []
    for number, picture in enumerate(shown):
        caption = captions[number] if number < len(captions) else ()
        lines = caption if isinstance(caption, tuple) else (caption,)
        texts = (line.tolist() if isinstance(line, torch.Tensor) else line for line in lines)
        below = _tag("figcaption", *(_tag("div", text) for text in texts))
        figures.append(
            _tag("figure", _frame(picture, overlays, number, *images[number].shape[1:]), below)
        )
    yield _tag("h2", "Images as the model gets them")
    yield _tag("p", _tag("small", note))
    yield _tag("div", *figures, class_="thumbnails" + " large" * bool(overlays))


def page(
    summary: dict[str, Any],
    images: Images | None = None,
    captions: Sequence[object] = (),
    notes: Sequence[str] = (),
    ranks: Sequence[Sequence[str]] = (),
    overlays: Overlays = _NO_OVERLAYS,
) -> str:
    """`notes` follow the verdict. `ranks` is a table, whose first row is its head."""
    body = [_tag("h1", report.NO_BATCH)]
    if summary["batches"]:
        finding, advice = report.verdict(summary)
        paragraphs = (_tag("p", text) for text in (advice, *notes))
        mood = "good" * (summary["bottleneck"] == "consumer")
        body = [_tag("header", _tag("h1", finding), *paragraphs, class_=mood)]
        if ranks:
            body += [_tag("h2", "Ranks"), _table(ranks[0], ranks[1:])]
        body += [_tag("h2", report.progress(summary))]
        body += [_table((), report.facts(summary).items(), "text")]
        body += [*_stages(summary), *_charts(summary), *_workers(summary), *_bad_samples(summary)]
    if images is not None:
        body += _thumbnails(images, captions, overlays)
    elif overlays:
        raise ValueError("boxes, masks and keypoints are drawn over images; pass those too")
    style = importlib.resources.files(__package__).joinpath("page.css").read_text("utf-8")
    head = (
        _tag("meta", charset="utf-8"),
        _tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        _Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        _tag("title", "Loader profile"),
        _tag("style", _Markup(style)),
    )
    whole = _tag("html", _tag("head", *head), _tag("body", *body), lang="en")
    # As ASCII, it can be written to a file in any locale.
    return f"<!doctype html>\n{whole}\n".encode("ascii", "xmlcharrefreplace").decode()

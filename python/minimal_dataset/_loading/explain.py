"""What a loader will do, in words."""

from __future__ import annotations

from collections.abc import Iterator

from minimal_dataset import _core
from minimal_dataset._data.part import Part
from minimal_dataset._data.view import View
from minimal_dataset._loading.groups import has_buckets
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.random_access import outgrows, scattered_shares
from minimal_dataset._loading.sampler import ShardedSampler
from minimal_dataset._loading.schedule import Position
from minimal_dataset._loading.stream_cursor import why_not_resumable
from minimal_dataset._metrics.units import count_text, size_text
from minimal_dataset.transforms._chain import name_of


def _steps(part: Part) -> list[tuple[str, str]]:
    pipeline = part.pipeline
    in_c = ", ".join(("read", "decode", *pipeline.native_steps))
    lines = [("In C", f"{in_c} ({_core.cpu_name()} kernels)" if part.reader.images else "read")]
    if pipeline.python_steps:
        reason = f"{pipeline.python_steps[0]} is not in C: {pipeline.python_reason}"
        lines.append(("In Python", f"{', '.join(pipeline.python_steps)} ({reason})"))
    if part.target_transform is not None:
        lines.append(("In Python", "target_transform"))
    if part.maps:
        lines.append(("In Python", f"map: {', '.join(map(name_of, part.maps))}"))
    return lines


def _samples(view: View) -> str:
    formats = " and ".join(dict.fromkeys(reader.table.format for reader in view.readers))
    size = f", about {size_text(view.info.bytes)}" if view.info.bytes else ""
    is_selected = any(place.chosen for place in view.places)
    among = f" selected from {sum(reader.length for reader in view.readers):,}" * is_selected
    return f"{view.length:,} samples{among}, {formats}{size}"


def steps(plan: Plan, python_reason: str) -> list[tuple[str, str]]:
    """Those in C, and those in Python."""
    native, options = plan.native, plan.options
    lines = [("In Python", f"the dataset: {python_reason}")]
    if native:
        lines = list(dict.fromkeys(line for part in native.parts for line in _steps(part)))
    if options.padding and native and not native.python_columns:
        lines.append(("In C", "PadCollate"))
    elif options.collate_fn is not None:
        lines.append(("In Python", "collate_fn"))
    return lines


def why_no_gain(plan: Plan, python_reason: str) -> str:
    """Empty unless it would do just what torch's loader does."""
    if plan.native or plan.python_workers:
        return ""
    return f"{python_reason}, and it has no worker processes; set num_workers"


def _shuffle(plan: Plan, position: Position, share: int) -> str:
    window, block_rows = position.shuffles[share] if plan.native else (0, 0)
    view = plan.native.view.shares[share] if plan.native else None
    if not plan.schedule.shuffle:
        text = "as stored"
    elif window and view:
        info = view.cut(position.cuts._replace(block_rows=(block_rows,))).info
        blocks = f"{info.blocks:,} shuffled blocks" + " of shuffled shards" * info.is_by_shard
        text = f"{blocks}, mixed within a window of {size_text(window)}"
    else:
        text = "an exact shuffle"
    if plan.schedule.is_composed:
        is_copied = share in scattered_shares(plan, position, plan.schedule.order(position))
    else:
        is_exact = plan.schedule.shuffle and not window
        is_copied = bool(is_exact and view and outgrows(view, plan.options.memory_budget))
    if view and is_copied:
        text += f", from a copy of {size_text(view.info.packed_bytes)} on disk"
    return text


def _composition(plan: Plan) -> Iterator[tuple[str, str]]:
    for number, share in enumerate(plan.mixture.shares if plan.mixture else ()):
        samples = f"{share.length:,} samples"
        samples = _samples(plan.native.view.shares[number]) if plan.native else samples
        passes = float(share.weight * len(plan.dataset) / max(share.length, 1))
        shuffle = _shuffle(plan, plan.begin(), number)
        yield (
            f"Source {share.source}",
            f"{float(share.weight):.1%}, from {samples}; {passes:,.2f} passes an epoch; {shuffle}",
        )
    if groups := plan.groups:
        causes = ["group_by"] * (plan.schedule.grouping.keys is not None)
        causes += ["ResizeToBucket"] * has_buckets(plan.native)
        position = plan.begin()
        text = f"{count_text(groups.group_count, 'group')}, by {' and '.join(causes)}"
        order = plan.schedule.order(position)
        if plan.schedule.drop_last and not position.history:
            dropped = len(plan.dataset) - order.length() * position.world_size
            text += f"; their remainders drop {count_text(dropped, 'sample')}"
        if position.window and not order.follows_blocks():
            text += "; samples are read one by one, which more memory_budget may spare"
        yield "Groups", text


def _order(plan: Plan) -> str:
    schedule = plan.schedule
    if plan.is_iterable:
        reason = why_not_resumable(plan.dataset)
        resuming = f"cannot be resumed, since {reason}" if reason else "resumes by its state_dict()"
        return f"the iterable dataset's own, which {resuming}"
    if plan.user and not isinstance(plan.user.sampler, ShardedSampler):
        return f"your {plan.user.name}, followed exactly"
    rank, world_size = plan.ranks()
    if plan.user:
        return f"your {plan.user.name}; rank {rank} of {world_size}"
    position = plan.begin()
    mixed = f"a mixture, of {len(plan.dataset):,} samples an epoch"
    text = mixed if plan.mixture else _shuffle(plan, position, 0)
    if world_size > 1:
        ends = "padded" if schedule.pad else "uneven"
        ends = "the remainder dropped" if schedule.drop_last else ends
        text += f"; rank {rank} of {world_size}, {ends}"
    return f"{text}; seed {schedule.seed}"


def _python_workers(plan: Plan) -> str:
    workers = plan.python_workers
    if workers == 0 and plan.only_arranges:
        return "the calling thread, and copies nothing"
    if workers == 0:
        return "the calling thread; pass num_workers= for more"
    if plan.uses_threads:
        return f"{workers} threads, which share the GIL"
    hint = (
        ""
        if plan.options.thread_safe or plan.is_iterable
        else "; thread_safe=True would use threads"
    )
    return f"{workers} of torch's worker processes{hint}"


def _workers(plan: Plan) -> str:
    if not plan.native:
        return _python_workers(plan)
    made_by = f"{plan.workers} worker threads" if plan.workers else "the calling thread"
    text = f"{made_by}, fed by as many fetch threads as the storage needs"
    has_python = plan.native.python_columns
    return f"{text}. Python runs on {_python_workers(plan)}" if has_python else text


def _deferral(plan: Plan, last_pass: str) -> str:
    if not plan.options.defer_images:
        return "nothing, since defer_images=False"
    if not plan.defers_images:
        return "nothing: Pillow's work goes to C only in worker processes"
    return f"in the last pass, {last_pass}" if last_pass else "Pillow's work, where C does the same"


def explain(plan: Plan, python_reason: str, deferred: str) -> str:
    """`deferred` is what the last pass's report says of that."""
    options, native = plan.options, plan.native
    lines = [("Data", _samples(native.view))] if native else []
    lines += steps(plan, python_reason)
    if not native or any(part.pipeline.python_steps for part in native.parts):
        lines.append(("Deferred", _deferral(plan, deferred)))
    lines += [("Order", _order(plan)), *_composition(plan), ("Workers", _workers(plan))]
    memory = f"{options.prefetch_factor or 'a few'} batches ahead"
    if options.pins:
        memory += ", pinned"
    if options.device is not None:
        memory += f", delivered on {options.device}"
    if native:
        memory = f"up to {size_text(options.memory_budget)} of stored data, and {memory}"
    lines.append(("Memory", memory))
    return "\n".join(f"{topic + ':':<11}{text}" for topic, text in lines)

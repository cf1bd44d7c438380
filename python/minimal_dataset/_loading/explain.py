"""What a loader will do, in words."""

from __future__ import annotations

from minimal_dataset import _core
from minimal_dataset._data.part import Part
from minimal_dataset._data.resolve import Native
from minimal_dataset._loading import access
from minimal_dataset._loading.runner import Plan
from minimal_dataset._loading.sampling import CustomSampling
from minimal_dataset._loading.share import Share
from minimal_dataset._metrics.units import size_text


def _steps(part: Part) -> list[tuple[str, str]]:
    pipeline, lines = part.pipeline, []
    if part.reader.images:
        steps = ", ".join(("decode", *pipeline.native_steps))
        lines.append(("In C", f"read, {steps} ({_core.cpu_name()} kernels)"))
    else:
        lines.append(("In C", "read"))
    if pipeline.python_steps:
        reason = f"{pipeline.python_steps[0]} is not in C: {pipeline.python_reason}"
        lines.append(("In Python", f"{', '.join(pipeline.python_steps)} ({reason})"))
    if part.target_transform is not None:
        lines.append(("In Python", "target_transform"))
    return lines


def _data(seen: Native) -> list[tuple[str, str]]:
    info = seen.view.info
    formats = " and ".join(dict.fromkeys(reader.table.format for reader in seen.view.readers))
    size = f", about {size_text(info.bytes)}" if info.bytes else ""
    steps = dict.fromkeys(line for part in seen.parts for line in _steps(part))
    return [("Data", f"{info.length:,} samples, {formats}{size}"), *steps]


def _order(plan: Plan) -> str:
    sampler, seen = plan.sampling.sampler, plan.seen
    if isinstance(plan.sampling, CustomSampling):
        if isinstance(own := plan.sampling.custom.sampler, Share):
            return (
                f"your {type(own._sampler).__name__}; rank {sampler.rank} of {sampler.world_size}"
            )
        return f"your {type(own).__name__}, followed exactly"
    position = sampler._fit(sampler._epochs.upcoming())
    window = position.window
    if not sampler.shuffle:
        text = "as stored"
    elif window and isinstance(seen, Native):
        blocks = seen.view.cut(position.block_rows).info.blocks
        text = f"{blocks:,} shuffled blocks, mixed within a window of {size_text(window)}"
    else:
        text = "an exact shuffle"
        if isinstance(seen, Native) and access.outgrows(seen.view, plan.settings.memory_budget):
            text += f", from a copy of {size_text(seen.view.info.packed_bytes)} on disk"
    if sampler.world_size > 1:
        ends = (
            "the remainder dropped" if sampler.drop_last else "padded" if sampler.pad else "uneven"
        )
        text += f"; rank {sampler.rank} of {sampler.world_size}, {ends}"
    return f"{text}; seed {sampler.seed}"


def _python_workers(plan: Plan) -> str:
    workers = plan.python_workers
    if workers == 0:
        return "the calling thread; pass num_workers= for more"
    if plan.uses_threads:
        return f"{workers} threads, which share the GIL"
    hint = "" if plan.settings.thread_safe else "; thread_safe=True would use threads"
    return f"{workers} of torch's worker processes{hint}"


def _workers(plan: Plan) -> str:
    workers, seen = plan.workers, plan.seen
    if not isinstance(seen, Native):
        return _python_workers(plan)
    made_by = f"{workers} worker threads" if workers else "the calling thread"
    text = f"{made_by}, fed by as many fetch threads as the storage needs"
    has_python = seen.parts[0].python_steps or plan.settings.collation.collate_fn
    return f"{text}. Python runs on {_python_workers(plan)}" if has_python else text


def explain(plan: Plan) -> str:
    settings, seen = plan.settings, plan.seen
    collation = settings.collation
    lines = _data(seen) if isinstance(seen, Native) else [("In Python", f"the dataset: {seen}")]
    if collation.collate_fn is not None:
        lines.append(("In Python", "collate_fn"))
    lines += [("Order", _order(plan)), ("Workers", _workers(plan))]
    memory = f"{settings.prefetch or 'a few'} batches ahead"
    if collation.pins:
        memory += ", pinned"
    if settings.device is not None:
        memory += f", delivered on {settings.device}"
    if isinstance(seen, Native):
        memory = f"up to {size_text(settings.memory_budget)} of stored data, and {memory}"
    lines.append(("Memory", memory))
    return "\n".join(f"{topic + ':':<11}{text}" for topic, text in lines)

"""What a loader refuses at once, of a mixture or of groups."""

from __future__ import annotations

import contextlib

from minimal_dataset._data.mixture import Mixture, mixture_in
from minimal_dataset._data.part import Part
from minimal_dataset._data.resolve import Resolver
from minimal_dataset._errors import SampleError, Warnings
from minimal_dataset._loading.groups import Grouping, has_buckets
from minimal_dataset._loading.plan import Plan
from minimal_dataset._loading.sampler import GROUPS_NEED_OUR_ORDER
from minimal_dataset._loading.user_sampler import UserSampler

_TRIED_SIZES = ((1500, 2100), (2700, 1200))
_LONGEST_GROUPED = 10**8  # of a mixture's epoch, unless its sources have more


def _fixed_form(part: Part, column: int) -> str | None:
    """Of that image's result, if it is the same for any size."""
    pipeline = part.pipelines[column]
    with contextlib.suppress(SampleError):
        (kind, *shape), *others = {pipeline.native.measure(*size) for size in _TRIED_SIZES}
        return None if others or pipeline.python_steps else f"{kind} {shape}"
    return None


def _check_images(plan: Plan) -> None:
    native = plan.native
    may_differ = plan.options.padding or plan.schedule.has_groups or plan.batch_size == 1
    if not native or native.shows_samples or may_differ:
        return
    for column in set(native.parts[0].pipelines) - set(native.parts[0].reader.image_lists):
        sources = {
            form: place.source
            for part, place in zip(native.parts, native.view.places, strict=True)
            if (form := _fixed_form(part, column))
        }
        if len(sources) > 1:
            forms = ", and ".join(
                f"source {source} gives {form}" for form, source in sources.items()
            )
            raise ValueError(
                f"the mixture's images cannot share a batch: {forms}; end their transforms alike, "
                'or pass group_by="__source__"'
            )


def _check_length(plan: Plan, mixture: Mixture) -> None:
    if plan.schedule.has_groups and len(mixture) > (
        most := max(_LONGEST_GROUPED, mixture.starts[-1])
    ):
        raise ValueError(
            "groups are planned for a whole epoch, so this mixture's length can be up to "
            f"{most:,}; a shorter one loses nothing, since each epoch goes on from the last"
        )


def _check_sampler(user: UserSampler, mixture: Mixture) -> None:
    if flaw := mixture.flaw_of_one_epoch():
        raise ValueError(
            f"under a sampler, {flaw}; leave the sampler out. For several ranks, under Lightning "
            "or Accelerate too, pass distributed=True"
        )
    knows_samples = user.having("weights") is not None or user.having("indices") is not None
    if knows_samples and not mixture.has_each_once:
        raise ValueError(
            f"your {user.name} numbers a mixture's samples, which this one repeats; give it a "
            "ConcatDataset of the sources, or give md.mix the weights"
        )


def check(plan: Plan, grouping: Grouping, resolver: Resolver, warnings: Warnings) -> None:
    for inner in resolver.inner_mixtures:
        if not inner.has_each_once:
            flaw = inner.flaw_of_one_epoch() or "two splits of it may have the same sample"
            warnings.once(
                "inner mixture",
                f"a mixture in a Subset or ConcatDataset is its first epoch alone, so {flaw}; "
                "split or join the sources, and then mix them",
            )
    mixture = mixture_in(plan.dataset)
    if not plan.user:
        if mixture:
            _check_images(plan)
            _check_length(plan, mixture)
        return
    # A batch sampler of the user's may well know the buckets.
    if grouping.keys is not None or (has_buckets(plan.native) and (plan.batch_size or 1) > 1):
        raise ValueError(GROUPS_NEED_OUR_ORDER)
    if mixture:
        _check_sampler(plan.user, mixture)

"""A loader's metrics, as its user sees them."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from minimal_dataset._metrics.files import writable
from minimal_dataset._metrics.overlays import Overlays, PerImage
from minimal_dataset._metrics.page import page
from minimal_dataset._metrics.queue import LoaderQueue, MonitoredQueue
from minimal_dataset._metrics.recorder import Recorder
from minimal_dataset._metrics.report import report
from minimal_dataset._metrics.summary import summarise
from minimal_dataset._metrics.thumbnails import Images


@dataclasses.dataclass(frozen=True)
class WorkerMetrics:
    """One worker's part in a pass. Times are seconds."""

    samples: int
    busy: float
    idle: float


class MetricsTracker:
    """Describes the pass in progress, or else the last one. Any thread may read it."""

    def __init__(
        self,
        metrics_dir: str | os.PathLike[str] | None = None,
        trace: str | os.PathLike[str] | None = None,
    ) -> None:
        folder = None if metrics_dir is None else writable(metrics_dir, "metrics", is_folder=True)
        self.recorder = Recorder(folder, None if trace is None else writable(trace, "a trace"))

    def summary(self) -> dict[str, Any]:
        """Plain JSON. Times are seconds."""
        return summarise(self.recorder.record)

    def report(self) -> str:
        """Text for a person, which opens with the verdict."""
        return report(self.summary())

    def html(
        self,
        images: Images | None = None,
        captions: Sequence[object] = (),
        *,
        boxes: PerImage = (),
        labels: PerImage = (),
        masks: PerImage = (),
        keypoints: PerImage = (),
        box_format: str = "xyxy",
        normalized: bool = False,
    ) -> str:
        """The report as a self-contained page, with charts, and thumbnails of a batch's images.

        Args:
            images: A stacked batch, or a list of CHW tensors of any sizes.
            captions: What to write below each image.
            boxes: `[N, 4]` for each image.
            labels: For each image, what to write at its boxes.
            masks: For each image, `[H, W]` or `[1, H, W]` class numbers, or `[N, H, W]` instances.
                0 is clear, and 255 white.
            keypoints: `[N, K, 2]` or `[N, 2]` for each image, as x and y in pixels. A third
                number of 0 hides a point.
            box_format: "xyxy", "xywh" or "cxcywh". torchvision's `BoundingBoxes` have their own.
            normalized: Whether boxes are in shares of their image's sides, and not in pixels.
        """
        overlays = Overlays(boxes, labels, masks, keypoints, box_format, normalized)
        return page(self.summary(), images, captions, overlays=overlays)

    @property
    def workers(self) -> list[WorkerMetrics]:
        return [WorkerMetrics(**worker) for worker in self.summary()["workers"]]

    @property
    def queues(self) -> dict[str, MonitoredQueue[Any]]:
        """The "staging" queue of samples that were read, and the "batch" queue."""
        return {name: LoaderQueue(name, self.summary) for name in ("staging", "batch")}

"""Real training scripts, under `python` and under `minimal-dataset run`."""

from __future__ import annotations

import functools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import inputs
from harness import CORES, timing
from tables import median_rate, print_header, print_row, ratio

RANKS = {"timm": 1, "trainer": 1, "lightning": 2, "accelerate": 2, "webdataset": 1}
_BATCH_SIZE = 64


class Run(NamedTuple):
    steps: list[dict[str, Any]]  # of the first rank
    ranks: int
    errors: str

    @property
    def rate(self) -> float:
        """From the first step on, since most of the time before it goes to imports."""
        samples = sum(len(step["labels"]) for step in self.steps[1:])
        return samples * self.ranks / (self.steps[-1]["time"] - self.steps[0]["time"])

    def each(self, name: str) -> list[Any]:
        return [step[name] for step in self.steps]


def run(name: str, folder: Path, batch_size: int, workers: int, is_ours: bool) -> Run:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    launcher = []
    if name == "accelerate":
        launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
        launcher += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    script = [Path(__file__).parent / f"scripts/with_{name}.py", folder, batch_size, workers]
    ours = ["-m", "minimal_dataset", "run"] * is_ours
    local = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    job = subprocess.run(
        [sys.executable, *launcher, *ours, *map(str, script)],
        env=os.environ | local | {"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": "http://127.0.0.1:9"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    if job.returncode:
        raise RuntimeError(f"{name} failed:\n{job.stderr}")
    (line,) = (line for line in job.stdout.splitlines() if line.startswith('[{"loss"'))
    return Run(json.loads(line), RANKS[name], job.stderr)


def main() -> None:
    parser = inputs.argument_parser(__doc__)
    parser.add_argument("--scripts", nargs="+", choices=RANKS, default=list(RANKS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    folder = inputs.usual_forms(arguments.images, arguments.scratch, inputs.PHOTOS)
    print_header("Script | Samples/s under python | Under run | Faster by | Losses")
    for name in arguments.scripts:
        job = functools.partial(run, name, folder, _BATCH_SIZE, max(CORES // RANKS[name], 1))
        ways = [functools.partial(job, is_ours) for is_ours in (False, True)]
        theirs, ours = timing.take_turns(ways, arguments.rounds)
        rates = (f"{median_rate(runs):,.0f}" for runs in (theirs, ours))
        are_equal = ours[0].each("loss") == theirs[0].each("loss")
        print_row(name, *rates, ratio(ours, theirs), "equal" if are_equal else "differ")


if __name__ == "__main__":
    main()

"""How closely a DummyModel loop keeps its step time, and how well it predicts a real model's.

python benchmarks/simulator.py steps
python benchmarks/simulator.py prediction
"""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path

import torch

import minimal_dataset as md
from minimal_dataset.tools import cli
from minimal_dataset.tools.timing import Stopwatch

SIDE = 32
CALIBRATION = "--device=cpu --optimizers=sgd --batch-sizes=16 --warmup=2 --steps=8"


def loop(model: torch.nn.Module, batch_size: int, steps: int) -> tuple[float, float]:
    """Milliseconds a step of an ordinary training loop, and the share of a core that it uses."""
    images, labels = torch.randn(batch_size, 3, SIDE, SIDE), torch.randint(1000, (batch_size,))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for step in range(steps + 1):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        loss.item()
        if step == 0:  # which is not timed
            watch = Stopwatch()
    return watch.seconds / steps * 1000, watch.cpu_seconds / watch.seconds


def keep_time() -> None:
    cases = [(md.DummyModel(step_ms=597), 256), (md.DummyModel(step_ms=74.6), 32)]
    cases += [(md.DummyModel(step_ms=step_ms), 256) for step_ms in (100, 20)]
    for model, batch_size in cases:
        wanted = model.step_ms(batch_size)
        measured, core = loop(model, batch_size, round(3000 / wanted))
        print(
            f"{model}, batch {batch_size}: {measured:.1f} ms for {wanted:.1f} "
            f"({measured / wanted - 1:+.1%}), {core:.1%} of a core"
        )


def predict(name: str, rounds: int) -> None:
    """Each round calibrates, and then times the real model's loop and the simulated one."""
    import torchvision

    torch.set_num_threads(1)  # with more, any other process upsets the real model's time
    options = f"--models={name} --image-size={SIDE} {CALIBRATION}".split()
    errors = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
            path = Path(folder, "delays.json")
            cli.main(["calibrate", str(path), *options])
            dummy = md.DummyModel(model=name, delays=path)
        actual = loop(torchvision.models.get_model(name), 16, 8)[0]
        predicted = loop(dummy, 16, 2)[0]
        errors.append(predicted / actual - 1)
        print(f"{name}: {actual:.1f} ms, simulated {predicted:.1f} ms ({errors[-1]:+.1%})")
    print(f"median {statistics.median(errors):+.1%}, from {min(errors):+.1%} to {max(errors):+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["steps", "prediction"])
    parser.add_argument("--model", default="resnet18")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.what == "steps":
        keep_time()
    else:
        predict(arguments.model, arguments.rounds)


if __name__ == "__main__":
    main()

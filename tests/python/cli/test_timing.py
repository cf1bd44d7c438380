import itertools
import subprocess
import sys
import types
from pathlib import Path

import pytest

from minimal_dataset.tools import memory, timing


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=100.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(timing, "time", clock)
    return clock


def a_second_each(clock, items):
    for item in items:
        clock.now += 1
        yield item
    clock.now += 0.5


def test_batches_are_timed_from_the_start_of_the_stopwatch(clock):
    watch = timing.Stopwatch(cpu_clock=lambda: 2 * clock.now)
    clock.now += 0.5
    found = watch.time(a_second_each(clock, ["abc", "abc", "ab"]), len)
    assert found == timing.Timing(8, 4, 8, first_batch_seconds=1.5, last_batch_seconds=3.5)
    assert found.rate == 2


@pytest.mark.parametrize(("limit", "taken"), [(0, 1), (2.5, 3)])
def test_nothing_is_asked_for_once_the_time_is_over(clock, limit, taken):
    numbers = itertools.count()
    found = timing.Stopwatch(limit).until_over(a_second_each(clock, numbers))
    assert (list(found), next(numbers)) == (list(range(taken)), taken)


def test_a_restart_forgets_the_time_so_far(clock):
    watch = timing.Stopwatch(1)
    clock.now += 5
    assert watch.is_over
    watch.restart(3, lambda: clock.now / 2)
    clock.now += 2
    assert (watch.is_over, watch.seconds, watch.cpu_seconds) == (False, 2, 1)


def test_measures_take_turns():
    measure = itertools.count().__next__
    assert timing.take_turns([measure, measure], 3) == [[0, 2, 4], [1, 3, 5]]
    assert timing.take_turns([measure, measure], 0) == [[], []]


def test_figures_of_proc_are_summed_as_bytes():
    total = memory.proc_bytes("meminfo", "MemTotal")
    assert memory.proc_bytes("meminfo", "MemTotal", "MemFree") > total > 1 << 28
    assert memory.proc_bytes("0/status", "VmRSS") == 0  # as for a process that has ended


def test_the_benchmarks_harness_loads_no_loader_into_a_peers_process():
    code = "import harness, sys; assert not {'minimal_dataset', 'torch'} & sys.modules.keys()"
    subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[3] / "benchmarks", check=True
    )

"""Worker processes: the memory that batches come in, their order, and how the workers end."""

import collections
import functools
import gc
import json
import multiprocessing
import os
import signal
import time

import numpy as np
import psutil
import pytest
import torch
from torch.utils import data
from torchvision import tv_tensors

import minimal_dataset as md
from support.loading import column, epoch_of, plain, start_python

LARGE = 20_000  # floats, which do not go in a pickle
Pair = collections.namedtuple("Pair", "first second")


class Made(data.Dataset):
    def __init__(self, make, length=24):
        self.make, self.length = make, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.make(index)


def large(index):
    return torch.full((LARGE,), float(index)), index


def blocks():
    with open("/proc/self/maps") as maps:
        return sum("minimal-dataset batch" in line for line in maps)


def same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(actual, dict):
        same(list(actual.items()), list(expected.items()))
    elif isinstance(actual, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            same(*pair)
    elif isinstance(actual, torch.Tensor | np.ndarray):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    else:
        assert actual == expected


BUFFER, ARRAY, RECORD = torch.zeros(LARGE), np.zeros(LARGE), {}
ROWS = torch.arange(24.0 * LARGE).view(24, -1)
SAMPLES = {
    "nested": lambda i: {
        "a": (large(i), [large(i + 1)[0].double()]),
        "b": Pair(*large(i)),
        "c": "x",
    },
    "strided": lambda i: torch.rand(100, 80, 3).permute(2, 0, 1),
    "wrapped": lambda i: (tv_tensors.Image(torch.rand(3, 90, 90)), tv_tensors.Mask(torch.eye(4))),
    "numpy": lambda i: np.full(LARGE, i),
    "twice": lambda i: large(i)[:1] * 2,
    "mixed types": lambda i: large(i)[0].to(torch.int32 if i % 5 == 2 else torch.float32),
    "empty": lambda i: torch.zeros(0, 3, dtype=torch.bfloat16),
    "rows": lambda i: ROWS[i],
    # These three change their earlier samples, and a batch shows that.
    "one buffer": lambda i: BUFFER.fill_(i)[:],
    "one array": lambda i: torch.from_numpy(ARRAY.__iadd__(1)),
    "one dict": lambda i: RECORD.update(x=large(i)[0]) or RECORD,
}


def own_stack(samples):
    return torch.stack([x for x, _ in samples]), torch.stack([x for x, _ in samples], dim=1)


@pytest.mark.parametrize("kind", SAMPLES)
def test_batches_are_torchs(kind):
    unshared = kind.startswith("one")  # which a later batch would change, if they were not copied
    for options in [{"batch_size": 5}] + [{"batch_size": 5, "collate_fn": list}] * (not unshared):
        epochs = []
        for make in (md.DataLoader, data.DataLoader):
            torch.manual_seed(0)
            epochs.append(list(make(Made(SAMPLES[kind]), num_workers=2, **options)))
        same(*epochs)


@pytest.mark.parametrize("context", ["fork", "spawn", "forkserver"])
def test_each_way_to_start_workers_gives_torchs_batches(context, folder):
    program = """
        import sys, torch, torchvision.transforms as T, minimal_dataset as md
        from torchvision.datasets import ImageFolder
        steps = T.Compose([T.ElasticTransform(), T.ToTensor(), T.RandomErasing()])
        def run(make, context):
            options = dict(multiprocessing_context=context, persistent_workers=True, num_workers=1)
            options["generator"] = torch.Generator().manual_seed(0)
            loader = make(ImageFolder(sys.argv[1], steps), 8, **options)
            return torch.cat([images for _ in range(2) for images, _ in loader]), loader
        ours, loader = run(md.DataLoader, sys.argv[2])
        print(ours.equal(run(torch.utils.data.DataLoader, "fork")[0]))
        print(loader.metrics.summary()["deferred"]["images"])
    """
    assert start_python(program, folder, context).communicate()[0].split() == ["True", "101"]


@pytest.mark.parametrize("collate_fn", [None, own_stack, list])
def test_memory_is_used_again_and_is_not_in_dev_shm(collate_fn, folder, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("/dev/shm is full")

    for name in ("_new_shared", "_share_fd_cpu_", "_share_filename_cpu_"):
        monkeypatch.setattr(torch.UntypedStorage, name, refuse)
    before, most = blocks(), 0
    loader = md.DataLoader(Made(large, 400), 2, num_workers=2, collate_fn=collate_fn)
    for number, batch in enumerate(loader):
        same(
            batch, (collate_fn or data.default_collate)([large(2 * number), large(2 * number + 1)])
        )
        most = max(most, blocks() - before)
    assert 0 < most <= 20
    del batch
    assert blocks() <= before
    steps = md.open(folder, image_size=(99, 99))
    assert len(list(md.DataLoader(steps, 20, num_workers=1, collate_fn=collate_fn))) == 6


def test_batches_that_are_kept_stay_whole_and_take_no_descriptors():
    process = psutil.Process()
    descriptors, loader = process.num_fds(), md.DataLoader(Made(large, 600), 2, num_workers=2)
    kept = [(x[1:, :3], x.numpy()) for number, (x, _) in enumerate(loader) if number % 3]
    expected = [2 * number + 1 for number in range(300) if number % 3]
    assert [view[0, 0] for view, _ in kept] == [array[1, -1] for _, array in kept] == expected
    assert process.num_fds() < descriptors + 10


def test_a_batch_that_the_worker_keeps_or_sends_again_stays_whole():
    earlier = []

    def collate(samples):
        earlier.append(data.default_collate(samples)[0])
        return earlier[-1], earlier[len(earlier) // 2]

    loader = md.DataLoader(Made(large, 60), 1, num_workers=1, collate_fn=collate)
    assert [(int(a[0, 0]), int(b[0, 0])) for a, b in loader] == [
        (i, (i + 1) // 2) for i in range(60)
    ]


def test_a_forked_process_can_read_a_batch_after_its_parent_has_gone_on():
    batches, go = iter(md.DataLoader(Made(large, 80), 2, num_workers=1)), multiprocessing.Event()
    first = next(batches)[0]

    def read(batch):
        go.wait()
        os._exit(int(batch.numpy().max()))

    child = multiprocessing.get_context("fork").Process(target=read, args=[first])
    child.start()
    del first
    collections.deque(batches, maxlen=0)
    go.set()
    child.join()
    assert child.exitcode == 1


def test_what_cannot_be_pickled_is_an_error_of_its_batch():
    batches = iter(md.DataLoader(Made(lambda i: (large(i), i or (lambda: 0))), None, num_workers=1))
    with pytest.raises(Exception, match="pickle"):
        next(batches)
    assert [last for _, last in batches] == list(range(1, 24))


def waiting_for(gate, index):
    while index == 1 and not gate.exists():
        time.sleep(0.01)
    return (index,)


needs_in_order = pytest.mark.skipif(torch.__version__ < "2.6", reason="it came with torch 2.6")


@needs_in_order
@pytest.mark.parametrize("sampler", [None, "own"])
@pytest.mark.parametrize("resumes_in_order", [False, True])
def test_out_of_order_batches_pass_a_slow_one_and_resume_exactly(
    tmp_path, sampler, resumes_in_order
):
    class Own:
        def __iter__(self):
            yield from range(24)

    dataset = Made(functools.partial(waiting_for, tmp_path / "gate"))
    options = {"num_workers": 2, "sampler": sampler and Own()}
    loader = md.DataLoader(dataset, in_order=False, **options)
    batches = iter(loader)
    seen = column([next(batches) for _ in range(12)], 0)
    state = json.loads(json.dumps(loader.state_dict()))
    (tmp_path / "gate").touch()
    assert 1 not in seen
    assert sorted(seen + column(batches, 0)) == list(range(24))
    resumed = md.DataLoader(dataset, in_order=resumes_in_order, **options)
    resumed.load_state_dict(state)
    assert sorted(seen + column(resumed, 0)) == sorted(column(resumed, 0)) == list(range(24))


@needs_in_order
def test_an_out_of_order_error_is_raised_once_and_loses_only_its_batch(tmp_path):
    dataset = Made(lambda i: waiting_for(tmp_path / "gate", i) if i != 4 else {}[i])
    batches, seen = iter(md.DataLoader(dataset, in_order=False, num_workers=2)), []
    with pytest.raises(KeyError, match="sample 4"):
        seen.extend(int(index) for (index,) in batches)
    (tmp_path / "gate").touch()
    assert sorted(seen + column(batches, 0)) == [i for i in range(24) if i != 4]


def test_a_worker_that_dies_is_an_error_and_no_batch_is_passed_over():
    program = """
        import os, minimal_dataset as md
        class Dying(list):
            def __getitem__(self, index):
                return os._exit(0) if index == 3 else index
        batches = iter(md.DataLoader(Dying(range(9)), None, num_workers=2))
        for _ in range(6):
            try:
                print(next(batches))
            except RuntimeError as error:
                print("exited unexpectedly" in str(error))
    """
    lines = start_python(program).communicate()[0].split()
    good = lines.index("True")
    assert lines == [*map(str, range(good)), *["True"] * (6 - good)]


@pytest.mark.parametrize("context", ["fork", "forkserver"])
def test_a_busy_worker_does_not_outlive_a_parent_that_is_killed(context):
    program = """
        import functools, sys, time, minimal_dataset as md
        options = dict(collate_fn=time.sleep, multiprocessing_context=sys.argv[1])
        batches = iter(md.DataLoader([0, 0, 999, 999], None, num_workers=2, **options))
        next(batches), next(batches)
        print(*(worker.pid for worker in batches._workers), flush=True)
        next(batches)
    """
    with start_python(program, context) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.send_signal(signal.SIGKILL)
    _, alive = psutil.wait_procs(workers, 5)
    assert len(workers) == 2
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_that_the_collector_finds_are_told_to_stop(persistent):
    """torch would wait five seconds for each, inside the collector, and then terminate it."""
    batches = iter(md.DataLoader(range(9), num_workers=2, persistent_workers=persistent))
    next(batches)
    workers, batches.cycle = list(batches._workers), batches
    del batches
    gc.collect()
    assert [worker.exitcode for worker in workers] == [0, 0]


def test_making_a_loader_that_needs_no_seed_draws_none():
    def run(make):
        torch.manual_seed(0)
        return epoch_of(make(Made(lambda _: torch.rand(2)), 4)), plain(torch.rand(2))

    assert run(md.DataLoader) == run(data.DataLoader)


def test_arrays_over_batches_that_torch_then_shares_stay_whole():
    loader = md.DataLoader(Made(large), 2, num_workers=1)
    arrays = [(x.numpy(), x.share_memory_())[0] for x, _ in loader]
    assert [array[0, 0] for array in arrays] == list(range(0, 24, 2))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_python_datasets_pass_is_seeded_and_forked_at_iter(workers):
    def run(make):
        torch.manual_seed(0)
        dataset = Made(lambda i: torch.rand(1, 1) @ torch.full((1, 1), float(i)))
        options = {"sampler": data.RandomSampler(dataset), "num_workers": workers}
        pairs = zip(make(dataset, 4, **options), make(dataset, 4, **options), strict=True)
        with torch.autocast("cpu"):
            return plain(list(pairs))

    assert run(md.DataLoader) == run(data.DataLoader)


@pytest.mark.parametrize("workers", [0, 1])
def test_an_epoch_that_is_named_after_iter_still_counts(workers):
    def run(is_late):
        loader = md.DataLoader(range(24), 4, True, num_workers=workers, seed=0)
        early = iter(loader)
        loader.set_epoch(3)
        return epoch_of(early if is_late else loader)

    assert run(True) == run(False)


def test_persistent_workers_are_replaced_after_a_death_and_in_a_forked_child():
    program = """
        import os, time, torch, minimal_dataset as md
        loader = md.DataLoader(torch.arange(8), 2, num_workers=1, persistent_workers=True)
        batches = iter(loader)
        next(batches)
        if (child := os.fork()) == 0:
            os._exit(len(list(loader)))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), len(list(batches)))
        try:
            batches._workers[0].kill()
            time.sleep(9)
        except RuntimeError:  # from torch's handler of SIGCHLD
            batches._workers[0].join()
        print(len(list(loader)))
    """
    assert start_python(program).communicate()[0].split() == ["4", "3", "4"]

import fcntl
import gc
import json
import os
import pickle
import signal
import threading
import time
from statistics import median

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import minimal_dataset as md
from minimal_dataset._loading.engines import pinning
from support.loading import column, epoch_of, open_cropped, plain, start_python, write_folder


def our_threads():
    names = []
    for task in os.listdir("/proc/self/task"):
        try:
            with open(f"/proc/self/task/{task}/comm") as file:
                names.append(file.read())
        except OSError:
            continue
    python = sum(thread.name == "md-python" for thread in threading.enumerate())
    return python + sum(name.startswith("md-") for name in names)


def threads_fall_to(count):
    """A thread that has been joined can linger in /proc for a moment."""
    deadline = time.monotonic() + 10
    while our_threads() > count and time.monotonic() < deadline:
        time.sleep(0.01)
    return our_threads() <= count


@pytest.mark.parametrize(("collate_fn", "times"), [(None, 1000), (list, 30)])  # forks are slow
def test_abandoned_iterators_leave_nothing_behind(folder, collate_fn, times):
    gc.collect()
    process, threads = psutil.Process(), our_threads()
    dataset = md.open(folder, image_size=(64, 64))
    loader = md.DataLoader(dataset, 4, shuffle=True, num_workers=2, collate_fn=collate_fn)
    for _ in range(10):
        next(iter(loader))
    descriptors, memory = process.num_fds(), process.memory_info().rss
    for _ in range(times):
        next(iter(loader))
    assert threads_fall_to(threads)
    assert process.num_fds() <= descriptors
    assert process.memory_info().rss < memory + (32 << 20)


def test_a_dropped_loader_needs_no_collector_to_stop(folder):
    gc.collect()
    threads = our_threads()
    gc.disable()
    try:
        loader = md.DataLoader(open_cropped(folder), 4, num_workers=2)
        list(loader)
        assert our_threads() > threads  # at work on the next epoch
        del loader
        assert threads_fall_to(threads)
    finally:
        gc.enable()


def test_close_ends_a_pass_and_the_loader_can_go_on(folder):
    loader = md.DataLoader(open_cropped(folder), 4)
    batches = iter(loader)
    next(batches)
    loader.close()
    with pytest.raises(RuntimeError, match="closed"):
        next(batches)
    assert column(loader, 1) == list(range(101))


def test_memory_is_flat_over_five_million_samples_and_the_loaders_that_follow(tmp_path):
    """Blocks of 13 MB come and go, so the peaks depend on timing. Other tests' heaps would hide
    growth, so it has its own process."""
    pq.write_table(pa.table({"id": torch.arange(5_000_000).numpy()}), tmp_path / "ids.parquet")
    program = """
        import itertools, json, sys, psutil, minimal_dataset as md
        for batches in (500, 100, 100, 100, 100, 100):
            loader = md.DataLoader(md.open(sys.argv[1]), 10_000, True, memory_budget=32 << 20)
            steps = itertools.islice(loader, batches)
            notes = [(int(ids.sum()), psutil.Process().memory_info().rss) for (ids,) in steps]
            loader.close()
            print(json.dumps([*zip(*notes)]))
    """
    lines = start_python(program, tmp_path / "ids.parquet").communicate(timeout=120)[0].splitlines()
    (sums, sizes), *_, (_, last_sizes) = map(json.loads, lines)
    assert (len(lines), sum(sums)) == (6, sum(range(5_000_000)))
    assert max(median(sizes[250:]), median(last_sizes)) < median(sizes[:250]) + (16 << 20)


@pytest.fixture
def stuck(tmp_path):
    """A folder with a file that no other process can open: a lease holds each attempt."""
    root = write_folder(tmp_path / "data", 6)
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with open(root / "class1/0003.jpg", "r+b") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError as error:
            pytest.skip(f"this file system has no leases: {error}")
        yield root
    signal.signal(signal.SIGIO, previous)


def test_timeout_and_ctrl_c_end_a_wait_for_storage_that_never_answers(stuck):
    program = """
        import sys, minimal_dataset as md
        dataset = md.open(sys.argv[1])
        try:
            list(md.DataLoader(dataset, 6, timeout=0.1))
        except RuntimeError as error:
            print(error, flush=True)
        for options in ({"num_workers": 0}, {"collate_fn": list}, {}):
            try:
                print("waiting", flush=True)
                list(md.DataLoader(dataset, 6, **options))
            except KeyboardInterrupt:
                print("interrupted", flush=True)
    """
    with start_python(program, stuck) as child:
        assert "timed out after 0.1 seconds" in child.stdout.readline()
        for _ in range(3):
            assert child.stdout.readline() == "waiting\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "interrupted\n"
        assert child.wait(20) == 0  # long before the kernel breaks the lease


def test_a_fork_in_mid_epoch_and_an_exit_with_loaders_running(blocks):
    program = """
        import os, sys, time, torch, minimal_dataset as md
        dataset = md.open(sys.argv[1], fields=("image", "__index__"))
        loaders = [md.DataLoader(dataset, 4, collate_fn=f) for f in (None, list)]
        running = [iter(loader) for loader in loaders]
        for batches in running:
            next(batches)
        if os.fork() == 0:
            try:
                next(running[0])
            except RuntimeError as error:
                print(error)
            print(dataset[50][1], [len(list(loader)) for loader in loaders])
            sys.exit()
        print(os.wait()[1], [len(list(batches)) for batches in running])
        running = [iter(loader) for loader in loaders]
        kept = [next(batches) for batches in running]

        def slow(image):  # so that threads are inside torch at the exit
            end = time.monotonic() + 0.4
            while time.monotonic() < end:
                torch.ones(300, 300) @ torch.ones(300, 300)
            return image

        dataset.transform = md.transforms.Compose([md.transforms.ToTensor(), slow])
        next(iter(md.DataLoader(dataset, 1, num_workers=2)))
    """
    child = start_python(program, blocks)
    refusal, *lines = child.communicate(timeout=120)[0].splitlines()
    assert "parent process" in refusal
    assert lines == ["50 [26, 26]", "0 [25, 25]"]
    assert child.returncode == 0


def test_a_loader_pickles_with_its_place(shuffled):
    source, options = shuffled
    loader = md.DataLoader(open_cropped(source), 16, **options)
    list(loader)
    assert epoch_of(pickle.loads(pickle.dumps(loader))) == epoch_of(loader)


def test_each_pinned_batch_lies_in_a_new_piece_from_torchs_allocator(folder, monkeypatch):
    """Only that allocator knows when a queued copy has ended, so we never reuse a piece."""
    pieces = []

    def allocate(size):
        pieces.append(torch.zeros(size, dtype=torch.uint8))
        return pieces[-1]

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(pinning, "allocate", allocate)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    dataset = md.open(folder, image_size=(16, 16), max_samples=100)
    expected = epoch_of(md.DataLoader(dataset, 4))
    addresses, lent = [], []
    for number, batch in enumerate(md.DataLoader(dataset, 4, num_workers=2, pin_memory=True)):
        assert plain(batch) == expected[number]
        assert batch[0].untyped_storage().nbytes() == batch[0].nbytes
        addresses.append(batch[0].data_ptr())
        # Asked now, since a later piece may be allocated where a batch that was not lent lay.
        if any(piece.data_ptr() == addresses[-1] for piece in pieces):
            lent.append(number)
    by_address = {piece.data_ptr(): piece for piece in pieces}
    assert lent[-21:] == list(range(4, 25))  # the first were begun before their size was known
    for number in lent:  # each was dropped long ago, and was not filled again
        assert by_address[addresses[number]].view(torch.float32).tolist() == expected[number][0][2]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_pinning_warns_and_a_gpu_device_is_refused(folder):
    with pytest.warns(md.DataWarning, match="no GPU"):
        assert len(list(md.DataLoader(md.open(folder), 64, pin_memory=True))) == 2
    with pytest.raises(ValueError, match="needs a GPU"):
        md.DataLoader(md.open(folder), device="cuda")

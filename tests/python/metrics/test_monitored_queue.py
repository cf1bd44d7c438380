import queue
import threading
import time

import pytest

import minimal_dataset as md


def test_it_is_a_queue():
    items = md.MonitoredQueue(2, "mine")
    items.put(1), items.put_nowait(2)
    with pytest.raises(queue.Full):
        items.put(3, timeout=0.001)
    assert (items.name, items.qsize(), items.full()) == ("mine", 2, True)
    assert (items.get(), items.get_nowait()) == (1, 2)
    with pytest.raises(queue.Empty):
        items.get(timeout=0.001)
    items.task_done(), items.task_done()
    items.join()


def test_stats_weigh_each_size_by_its_time(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    items = md.MonitoredQueue(2)
    for seconds, change in [(1, lambda: items.put(0)), (2, lambda: items.put(0)), (4, items.get)]:
        now[0] += seconds
        change()
    now[0] += 3
    assert items.stats() == {
        "size": 1,
        "capacity": 2,
        "occupancy": (2 * 1 + 4 * 2 + 3 * 1) / 10,
        "peak": 2,
        "time_full": 4,
        "time_empty": 1,
    }


def test_threads_lose_nothing():
    items = md.MonitoredQueue(3)
    threads = [threading.Thread(target=lambda: [*map(items.put, range(200))]) for _ in range(3)]
    for thread in threads:
        thread.start()
    assert sum(items.get() for _ in range(600)) == 3 * sum(range(200))
    assert items.stats()["size"] == 0
    assert 1 <= items.stats()["peak"] <= 3


@pytest.mark.parametrize("python_step", [None, int])
def test_a_loaders_queues_can_be_watched_but_not_used(small_images, python_step):
    dataset = md.open(small_images, target_transform=python_step)
    loader = md.DataLoader(dataset, 4, num_workers=2, prefetch_factor=5)
    batches, watched = iter(loader), loader.metrics.queues["batch"]
    next(batches)
    deadline = time.monotonic() + 30
    while not (watched.full() and watched.stats()["time_full"]) and time.monotonic() < deadline:
        time.sleep(0.001)
    assert isinstance(watched, md.MonitoredQueue)
    assert (watched.qsize(), watched.maxsize, watched.stats()["peak"]) == (5, 5, 5)
    with pytest.raises(RuntimeError, match="the loader's own"):
        watched.get_nowait()

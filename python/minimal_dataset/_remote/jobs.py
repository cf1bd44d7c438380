"""Calls that may block for ever, made on daemon threads, so that whoever waits can give up."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from minimal_dataset import _core

POLL_SECONDS = 0.05
_CANCEL_SECONDS = 0.5
_IDLE_SECONDS = 2


class GivenUp(BaseException):
    """The core no longer wants the answer, or Python is exiting."""


def check_wanted() -> None:
    if _core.is_cancelled():
        raise GivenUp("cancelled")


class Job:
    """It begins at once."""

    _value: Any = None
    _error: BaseException | None = None
    is_wanted = True

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function: Callable[[], Any] | None = function
        self._running = threading.Lock()
        self._running.acquire()
        try:
            _idle.pop().put(self)
        except IndexError:
            threading.Thread(target=_work, args=([self],), name="md-driver", daemon=True).start()

    def run(self) -> None:
        function, self._function = self._function, None
        token = _current.set(self)
        try:
            self._value = function and function()
        except BaseException as error:
            self._error = error
        _current.reset(token)

    def end(self) -> None:
        self._running.release()

    def wait(self) -> bool:
        """For a moment. True once it has ended."""
        check_wanted()
        return self._running.acquire(timeout=POLL_SECONDS)

    def result(self) -> Any:
        error, self._error = self._error, None
        if error:
            raise error
        return self._value


_current: contextvars.ContextVar[Job] = contextvars.ContextVar("job")
_idle: list[queue.SimpleQueue[Job]] = []  # the inbox of each thread that has no job
os.register_at_fork(after_in_child=_idle.clear)


def wait_for(coroutine: Coroutine[Any, Any, Any], loop: asyncio.AbstractEventLoop) -> Any:
    """Within a job. It is cancelled once that is no longer wanted."""
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    while not concurrent.futures.wait([future], _CANCEL_SECONDS).done:
        if not _current.get().is_wanted:
            future.cancel()
            break
    return future.result()


def _work(jobs: list[Job]) -> None:
    """The list is emptied, so that no idle thread holds a result."""
    inbox: queue.SimpleQueue[Job] = queue.SimpleQueue()
    while True:
        jobs[0].run()
        _idle.append(inbox)
        jobs.pop().end()
        try:
            jobs.append(inbox.get(timeout=_IDLE_SECONDS))
        except queue.Empty:
            try:
                _idle.remove(inbox)
            except ValueError:  # a job is on its way
                jobs.append(inbox.get())
            else:
                return

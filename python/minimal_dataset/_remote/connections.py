"""Instances of one fsspec file system, and calls on them that time out."""

from __future__ import annotations

import atexit
import contextlib
import errno
import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from minimal_dataset._remote import jobs

_MOST_CALLS, _MOST_CONNECTIONS = 128, 32
# Drivers report no progress, so bytes on their way add to the timeout as if they came this fast.
_SLOWEST_BYTES_A_SECOND = 256 << 10
# Opening tries several names. A login for each would have a wrong password lock the account.
_REFUSAL_SECONDS = 10
_inherited: list[object] = []  # to let go of them could end the parent's sessions


class SetUpError(Exception):
    """Its cause is the driver's refusal of its options."""


def is_refusal(error: BaseException) -> bool:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return (
        isinstance(error, PermissionError)
        or "Authentication" in type(error).__name__
        or str(error).startswith(("Forbidden", "530 "))
        or status in (401, 403)
    )


def _close(instances: list[Any], process: int) -> None:
    """An SSH client has a thread that keeps it alive."""
    if os.getpid() != process:
        _inherited.append(instances)
        return
    for instance in instances:
        with contextlib.suppress(Exception):
            instance.client.close()


def _silence_paramiko() -> None:
    """It logs a traceback for a login that Python's exit cuts short."""
    logging.getLogger("paramiko.transport").disabled = True


class Connections:
    """For one process. An asynchronous instance serves all calls; another serves one at a time,
    since paramiko's and others are not safe for threads."""

    def __init__(self, kind: Any, options: dict[str, Any], most: int | None) -> None:
        self._process = os.getpid()
        self.kind, self.options = kind, options
        self._is_shared = bool(kind.async_impl) and "target_protocol" not in options
        self._most = most or (_MOST_CALLS if self._is_shared else _MOST_CONNECTIONS)
        self._changed = threading.Condition()  # for the next four
        self._idle: list[Any] = []
        self._calls = self._bytes = 0  # in progress
        self._answered = 0.0  # when a call last ended
        self._making = threading.Lock()  # sshd refuses many logins at once
        self._refusal, self._refused_until = "", 0.0
        atexit.unregister(_silence_paramiko)
        atexit.register(_silence_paramiko)  # after the driver's, so that it runs first
        weakref.finalize(self, _close, self._idle, self._process).atexit = False

    def _log_in(self) -> Any:
        if time.monotonic() < self._refused_until:
            raise PermissionError(errno.EACCES, self._refusal)
        try:
            return self.kind(**self.options, skip_instance_cache=True)
        except (TypeError, ValueError, FileNotFoundError) as error:
            raise SetUpError from error
        except Exception as error:
            if not is_refusal(error):
                raise
            self._refusal = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            self._refused_until = time.monotonic() + _REFUSAL_SECONDS
            raise PermissionError(errno.EACCES, self._refusal) from None

    def _make(self, timeout: float) -> Any:
        is_held = self._making.acquire(timeout=min(timeout, threading.TIMEOUT_MAX))
        try:
            if self._is_shared and self._idle:
                return self._idle[0]
            made = self._log_in()
            self._idle.extend([made] if self._is_shared else [])
            return made
        finally:
            if is_held:
                self._making.release()

    def _use(self, function: Callable[[Any], Any], timeout: float) -> Any:
        try:
            instance = self._idle[0] if self._is_shared else self._idle.pop()
        except IndexError:
            instance = self._make(timeout)
        is_sound = False
        try:
            result = function(instance)
            is_sound = True
            return result
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            is_sound = True
            raise
        finally:
            if not self._is_shared:
                self._idle.append(instance) if is_sound else _close([instance], self._process)

    def call(self, function: Callable[[Any], Any], size: int, timeout: float) -> Any:
        """On an instance. It moves about `size` bytes, and fails once none has ended for long."""
        with self._changed:
            while not self._changed.wait_for(lambda: self._calls < self._most, jobs.POLL_SECONDS):
                jobs.check_wanted()
            self._calls, self._bytes = self._calls + 1, self._bytes + size
        job = None
        try:
            start, job = time.monotonic(), jobs.Job(lambda: self._use(function, timeout))
            while not job.wait():
                silence = time.monotonic() - max(start, self._answered)
                if silence > timeout + self._bytes / _SLOWEST_BYTES_A_SECOND:
                    raise TimeoutError(
                        f'no answer for {silence:.0f} s; if it is only slow, raise "timeout" in '
                        "storage_options"
                    )
            self._answered = time.monotonic()
            return job.result()
        finally:
            if job:
                job.is_wanted = False
            with self._changed:
                self._calls, self._bytes = self._calls - 1, self._bytes - size
                self._changed.notify()

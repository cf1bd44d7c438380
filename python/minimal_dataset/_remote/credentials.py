"""S3 credentials, in the shapes that people have them, and their renewal for the core."""

from __future__ import annotations

import datetime
import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

from minimal_dataset import _core
from minimal_dataset._errors import StorageError

# Options as md_storage_options has them. With no credentials among them, requests are anonymous.
Pairs: TypeAlias = tuple[tuple[str, bytes], ...]

# For the core's keys: ours, then those of STS and credential_process, boto3's, and botocore's.
_NAMES = {
    "s3.key": ("key", "AccessKeyId", "aws_access_key_id", "access_key"),
    "s3.secret": ("secret", "SecretAccessKey", "aws_secret_access_key", "secret_key"),
    "s3.token": ("token", "SessionToken", "aws_session_token"),
    "s3.expires": ("expires", "Expiration", "expiry_time"),
}


def to_pairs(options: Iterable[tuple[str, object]]) -> Pairs:
    """Those that are None are left out."""
    return tuple(
        (key, os.fsencode(value if isinstance(value, str) else str(value)))  # it may print as ***
        for key, value in options
        if value is not None
    )


def _seconds(when: Any) -> int:
    if isinstance(when, str):
        when = datetime.datetime.fromisoformat(when)
    if not isinstance(when, datetime.datetime):
        return int(when or 0)
    return int((when if when.tzinfo else when.replace(tzinfo=datetime.UTC)).timestamp())


def interpret(given: Any) -> Pairs:
    """What a `credentials` callback or botocore returned."""
    expiry = None
    if hasattr(given, "get_frozen_credentials"):
        given, expiry = given.get_frozen_credentials(), getattr(given, "_expiry_time", None)
    if isinstance(given, Mapping):
        values = [next((given[n] for n in names if n in given), None) for names in _NAMES.values()]
    else:
        values = [*given, None, None, None, None] if isinstance(given, tuple | list) else [None] * 4
    key, secret, token, expires = values[:4]
    if not (isinstance(key, str) and isinstance(secret, str) and isinstance(token, str | None)):
        raise TypeError(
            'credentials must return a dict of "key", "secret" and perhaps "token" and "expires", '
            f"or a tuple of those; it returned a {type(given).__name__} without them"
        )
    return to_pairs(zip(_NAMES, (key, secret, token, _seconds(expires or expiry)), strict=True))


class Renewal:
    """Lets the core's threads ask for fresh credentials, for as long as this lives."""

    _numbers = itertools.count(1)
    _alive: ClassVar[weakref.WeakValueDictionary[int, Renewal]] = weakref.WeakValueDictionary()

    def __init__(self, find: Callable[[], Pairs]) -> None:
        self.latest = find()
        self.number = next(self._numbers)
        self.find = find
        self._alive[self.number] = self

    @classmethod
    def renew(cls, number: int) -> Pairs:
        try:
            renewal = cls._alive[number]
            found = renewal.find()
            # botocore gives None for a role's keys that it could not fetch this time.
            if "s3.key" in dict(renewal.latest).keys() - dict(found).keys():
                raise LookupError("none were found")
            renewal.latest = found
        except Exception as error:
            raise StorageError(
                f"renewing the credentials failed: {type(error).__name__}: {error}"
            ) from error
        return renewal.latest


_core.set_credentials_source(Renewal.renew)

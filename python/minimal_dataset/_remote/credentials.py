"""S3 credentials, in the shapes that people have them, and their renewal for the core."""

from __future__ import annotations

import dataclasses
import datetime
import itertools
import weakref
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias

from minimal_dataset import _core
from minimal_dataset._errors import StorageError

CoreCredentials: TypeAlias = tuple[str, str, str, int]

# Ours, then those of STS and credential_process, boto3's arguments, and botocore's objects.
_NAMES = (
    ("key", "AccessKeyId", "aws_access_key_id", "access_key"),
    ("secret", "SecretAccessKey", "aws_secret_access_key", "secret_key"),
    ("token", "SessionToken", "aws_session_token"),
    ("expires", "Expiration", "expiry_time"),
)


@dataclasses.dataclass(frozen=True, repr=False)
class Credentials:
    """With no key, requests are anonymous."""

    key: str = ""
    secret: str = ""
    token: str = ""
    expires: int = 0

    def for_core(self) -> CoreCredentials:
        return self.key, self.secret, self.token, self.expires


def _seconds(when: Any) -> int:
    if isinstance(when, str):
        when = datetime.datetime.fromisoformat(when)
    if not isinstance(when, datetime.datetime):
        return int(when or 0)
    return int((when if when.tzinfo else when.replace(tzinfo=datetime.UTC)).timestamp())


def interpret(given: Any) -> Credentials:
    """What a `credentials` callback or botocore returned."""
    expiry = None
    if hasattr(given, "get_frozen_credentials"):
        given, expiry = given.get_frozen_credentials(), getattr(given, "_expiry_time", None)
    if isinstance(given, Mapping):
        values = [next((given[name] for name in names if name in given), None) for names in _NAMES]
    else:
        values = [*given, None, None, None, None] if isinstance(given, tuple | list) else [None] * 4
    key, secret, token, expires = values[:4]
    if not (isinstance(key, str) and isinstance(secret, str) and isinstance(token, str | None)):
        raise TypeError(
            'credentials must return a dict of "key", "secret" and perhaps "token" and "expires", '
            f"or a tuple of those; it returned a {type(given).__name__} without them"
        )
    return Credentials(key, secret, token or "", _seconds(expires or expiry))


class Renewal:
    """Lets the core's threads ask for fresh credentials, for as long as this lives."""

    _numbers = itertools.count(1)
    _alive: ClassVar[weakref.WeakValueDictionary[int, Renewal]] = weakref.WeakValueDictionary()

    def __init__(self, find: Callable[[], Credentials]) -> None:
        self.latest = find()
        self.number = next(self._numbers)
        self._find = find
        self._alive[self.number] = self

    @classmethod
    def renew(cls, number: int) -> CoreCredentials:
        try:
            renewal = cls._alive[number]
            renewal.latest = renewal._find()
        except Exception as error:
            raise StorageError(
                f"renewing the credentials failed: {type(error).__name__}: {error}"
            ) from error
        return renewal.latest.for_core()


_core.set_credentials_source(Renewal.renew)

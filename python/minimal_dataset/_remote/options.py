"""From `storage_options` and the environment to the core's md_storage_options."""

from __future__ import annotations

import difflib
import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Collection, Mapping
from typing import Any

from minimal_dataset import _checks
from minimal_dataset._remote.aws import Profile, variable
from minimal_dataset._remote.credentials import Pairs, Renewal, interpret, to_pairs
from minimal_dataset._remote.driver import OWN_SCHEMES, Driver, check_url, driver_class, roots

_TEXTS = ("endpoint_url", "region", "profile", "key", "secret", "token")
_FLAGS = ("anon", "remote")
_OTHERS = ("credentials", "headers", "ca_file", "timeout", "retries", "max_connections")
_KEYS = _TEXTS + _FLAGS + _OTHERS
_LOGINS = ("token", "key", "secret", "credentials")
_FOR_ANY_STORE = ("timeout", "retries", "max_connections", "remote")


def _scheme(url: str) -> str:
    return url[: max(url.find("://"), 0)].lower()


def _is_nested(name: Any, value: Any) -> bool:
    """Whether these are one driver's own options, as in {"gs": {"project": "p"}}."""
    if name in _KEYS or name in OWN_SCHEMES or not isinstance(value, Mapping):
        return False
    return name in importlib.import_module("fsspec").available_protocols() or (
        name in importlib.import_module("fsspec").registry
    )


def sorted_out(given: Mapping[str, Any] | None, *places: Any) -> dict[str, Any]:
    """With those that are for fsspec under the schemes that take it among `places`, which are
    paths, lists of them, or anything else. Beside a store of ours, our keys stay ours."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"storage_options must be a dict, not {type(given).__name__}")
    lists = (
        each if isinstance(each, list | tuple | set | frozenset) else [each] for each in places
    )
    names = (name for each in lists for name in each if isinstance(name, str | bytes | os.PathLike))
    urls = list(map(os.fsdecode, names))
    schemes = set(map(_scheme, urls))
    for url in urls if schemes - {*OWN_SCHEMES} else ():
        if _scheme(url) not in OWN_SCHEMES:
            check_url(url)
    options = dict(given or {})
    if not (driven := schemes - {*OWN_SCHEMES, *options}):
        return options
    for scheme in driven:
        driver_class(scheme)
    ours = _KEYS if schemes & set(OWN_SCHEMES[2:]) else _FOR_ANY_STORE
    if unclear := [name for name in _LOGINS if name in ours and name in options]:
        raise ValueError(
            f"storage_options: {unclear[0]} could be for either store; put the driver's own "
            f'options under its scheme, as in {{"{min(driven)}": {{}}}}, and the rest stay ours'
        )
    theirs = {
        name: options.pop(name)
        for name, value in list(options.items())
        if name not in ours and not _is_nested(name, value)
    }
    return options | dict.fromkeys(driven, theirs)


def _check_types(options: dict[str, Any]) -> None:
    """No message shows a value that may be a secret."""
    for name, value in options.items():
        wanted = str if name in _TEXTS else bool if name in _FLAGS else object
        if not isinstance(value, wanted):
            raise TypeError(
                f"storage_options: {name} must be a {wanted.__name__}, not {type(value).__name__}"
            )
    _checks.function("storage_options: credentials", options.get("credentials"))
    headers = options.get("headers", {})
    if not isinstance(headers, Mapping) or not all(
        isinstance(name, str) and isinstance(value, str) and ":" not in name
        for name, value in headers.items()
    ):
        raise TypeError("storage_options: headers must map names to strings")
    timeout = options.get("timeout", 1)
    if isinstance(timeout, bool) or not (isinstance(timeout, int | float) and timeout > 0):
        raise ValueError(f"storage_options: timeout must be seconds above 0, not {timeout!r}")
    for name, least in (("retries", 0), ("max_connections", 1)):
        if name in options:
            options[name] = _checks.integer(name, options[name], least)


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    for name, value in given.items():
        if name not in _KEYS and not _is_nested(name, value):
            close = difflib.get_close_matches(str(name), _KEYS, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(_KEYS)}"
            raise ValueError(f"storage_options has no key {name!r}; {hint}")
    options = {name: value for name, value in given.items() if value is not None}
    _check_types(options)
    if ("key" in options) != ("secret" in options):
        raise ValueError("storage_options: key and secret go together")
    ways = [name for name in ("anon", "key", "credentials") if options.get(name)]
    if len(ways) > 1:
        raise ValueError(f"storage_options: give {ways[0]} or {ways[1]}, not both")
    if "ca_file" in options:
        options["ca_file"] = os.path.abspath(os.path.expanduser(os.fsdecode(options["ca_file"])))
        if not os.path.isfile(options["ca_file"]):
            raise ValueError(f"storage_options: the ca_file {options['ca_file']} is no file")
    return options


def _saved_hub_token() -> str | None:
    """As huggingface_hub finds it."""
    if (variable("HF_HUB_DISABLE_IMPLICIT_TOKEN") or "").upper() in ("1", "ON", "YES", "TRUE"):
        return None
    if token := variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
        return token.strip()
    home = variable("HF_HOME") or os.path.join(
        variable("XDG_CACHE_HOME") or "~/.cache", "huggingface"
    )
    path = os.path.expanduser(variable("HF_TOKEN_PATH") or os.path.join(home, "token"))
    if importlib.util.find_spec("huggingface_hub"):  # which alone can renew a browser's login
        hub = importlib.import_module("huggingface_hub")
        if path == importlib.import_module("huggingface_hub.constants").HF_TOKEN_PATH:
            return str(hub.get_token() or "")
    try:
        with open(path, encoding="utf-8") as file:
            return file.read().strip()
    except (OSError, UnicodeError):
        return None


def _s3_credentials(options: dict[str, Any]) -> Pairs:
    if "credentials" in options:
        return interpret(options["credentials"]())
    if "key" in options:
        return interpret(options)
    return Profile(options.get("profile")).credentials()


def _find_credentials(options: dict[str, Any], services: frozenset[str]) -> Pairs:
    if options.get("anon"):
        return ()
    token = None if "key" in options else options.get("token")
    hub = to_pairs([("hub.token", token or _saved_hub_token())] if "hf" in services else [])
    return hub + (_s3_credentials(options) if "s3" in services else ())


class Access:
    """Checked `storage_options`, for `places` as in `sorted_out`. Keep it for as long as what was
    opened with it, which may need its driver or its credentials renewed. It pickles as the options
    and passwords alone, and finds the rest again."""

    def __init__(self, storage_options: Mapping[str, Any] | None, *places: Any) -> None:
        self._options = _checked(sorted_out(storage_options, *places))
        self._logins: dict[str, str] = {}
        self._renewals: dict[frozenset[str], Renewal] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Access, (self._options,), {"_logins": self._logins}

    @functools.cached_property
    def _driver(self) -> Driver:
        return Driver(self._options, self._logins)

    def _renewal(self, services: frozenset[str]) -> Renewal:
        if services not in self._renewals:
            find = functools.partial(_find_credentials, self._options, services)
            self._renewals[services] = Renewal(find)
        return self._renewals[services]

    def for_core(self, urls: Collection[str]) -> dict[str, Any]:
        """An md_storage_options, whose contexts are the numbers of a `Renewal` and a `Driver`.

        Only the services among `urls` have their variables and files looked at.
        """
        options, schemes = self._options, frozenset(map(_scheme, urls))
        for root in roots(urls):
            self._driver.expect(root)
        headers = [f"{name}: {value}" for name, value in options.get("headers", {}).items()]
        token = None if "key" in options else options.get("token")
        if token and "s3" in schemes and "hf" not in schemes:
            raise ValueError("storage_options: an S3 session token needs its key and secret")
        if token and "hf" not in schemes:
            headers.append(f"Authorization: Bearer {token}")
        values = {
            "ca_file": options.get("ca_file"),
            "timeout": min(float(options.get("timeout", 0)), sys.float_info.max),
            "attempts": options.get("retries", -1) + 1,
            "max_connections": options.get("max_connections"),
        }
        if "s3" in schemes:
            profile = Profile(options.get("profile"))
            if ca_file := values["ca_file"] or profile.ca_file:
                values["ca_file"] = os.path.expanduser(ca_file)
            values["s3.endpoint"] = options.get("endpoint_url") or profile.endpoint
            values["s3.region"] = options.get("region") or profile.region
            values["s3.addressing"] = profile.addressing
        if "hf" in schemes:
            endpoint = None if "s3" in schemes else options.get("endpoint_url")
            values["hub.endpoint"] = endpoint or variable("HF_ENDPOINT")
        renewal = self._renewal(schemes & {"s3", "hf"})
        is_fixed = options.get("anon") or ("key" in options and "hf" not in schemes)
        pairs = to_pairs([*values.items(), *(("header", header) for header in headers)])
        return {
            "pairs": pairs + renewal.latest,
            "renew_context": 0 if is_fixed else renewal.number,
            "driver_context": self._driver.number,
            "remote": options.get("remote"),
        }

"""The variables and files that AWS's own tools read."""

from __future__ import annotations

import configparser
import importlib
import os

from minimal_dataset._errors import StorageError
from minimal_dataset._remote.credentials import Pairs, interpret

_NEEDS_BOTOCORE = ("role_arn", "sso_session", "sso_start_url", "login_session")


def variable(*names: str) -> str | None:
    """The first of them that has a value."""
    return next(filter(None, map(os.environ.get, names)), None)


def _read(name: str, usual_path: str) -> dict[str, dict[str, str]]:
    path = os.path.expanduser(variable(name) or usual_path)
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        pass  # the exception quotes a line, which may hold a secret
    else:
        return {" ".join(title.split()): dict(parser[title]) for title in parser.sections()}
    raise ValueError(f"{path} is malformed; it should hold [sections] of name = value lines")


def _nested(text: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in text.splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}


class Profile:
    """One profile, as the files have it now."""

    def __init__(self, chosen: str | None) -> None:
        self._chosen = chosen
        self._name = chosen or variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
        name = self._name or "default"
        config = _read("AWS_CONFIG_FILE", "~/.aws/config")
        secrets = _read("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials").get(name)
        settings = config.get(f"profile {name}", config.get(name) if name == "default" else None)
        if settings is None and secrets is None and name != "default":
            raise ValueError(f'there is no AWS profile "{name}" in the config or credentials file')
        self._values = {**(settings or {}), **(secrets or {})}
        services = config.get(f"services {self._values.get('services')}", {})
        s3 = _nested(self._values.get("s3", "") + "\n" + services.get("s3", ""))
        ignores = variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS") or self._values.get(
            "ignore_configured_endpoint_urls", ""
        )
        endpoint = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL") or s3.get("endpoint_url")
        self.endpoint = (
            None if ignores.lower() == "true" else endpoint or self._values.get("endpoint_url")
        )
        self.region = variable("AWS_REGION", "AWS_DEFAULT_REGION") or self._values.get("region")
        self.ca_file = (
            variable("AWS_CA_BUNDLE")
            or self._values.get("ca_bundle")
            or variable("REQUESTS_CA_BUNDLE")
        )
        self.addressing = s3.get("addressing_style")

    def credentials(self) -> Pairs:
        """In botocore's order. A profile that was passed by name outranks the variables."""
        if not self._chosen and (key := variable("AWS_ACCESS_KEY_ID")):
            if not (secret := variable("AWS_SECRET_ACCESS_KEY")):
                raise ValueError("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not")
            return interpret((key, secret, variable("AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")))
        is_delegated = any(name in self._values for name in _NEEDS_BOTOCORE) or bool(
            not self._chosen and variable("AWS_WEB_IDENTITY_TOKEN_FILE")
        )
        if not is_delegated and self._values.get("aws_access_key_id"):
            if not self._values.get("aws_secret_access_key"):
                raise ValueError(f"the AWS profile {self._name or 'default'} has no secret key")
            return interpret(self._values)
        return self._from_botocore(is_delegated or "credential_process" in self._values)

    def _from_botocore(self, is_needed: bool) -> Pairs:
        try:
            sessions = importlib.import_module("botocore.session")
        except ImportError:
            if not is_needed:
                return ()
            raise StorageError(
                "these AWS credentials come from a role, SSO or a program, which needs botocore: "
                'pip install botocore, or give "credentials" in storage_options'
            ) from None
        try:
            found = sessions.Session(profile=self._chosen).get_credentials()
            return interpret(found) if found else ()
        except Exception as error:
            raise StorageError(f"botocore cannot get AWS credentials: {error}") from error

"""The keys that say where the daemon listens, and who may talk to it."""

import ipaddress
import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SecretStr, model_validator

from monitor.config.values import RelativePath, Section
from monitor.errors import UserError


class Address(NamedTuple):
    host: str
    port: int

    @property
    def local(self) -> Self:
        """Where a program on the same machine reaches a daemon that listens here."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: object) -> Address:
    host, colon, port = str(text).rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, as in 127.0.0.1:10464")
    return Address(host.strip("[]") or "0.0.0.0", int(port))


def listen_option(text: str) -> Address:
    try:
        return parse_address(text)
    except ValueError as error:
        raise UserError(f"--listen: {error}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


Token = Annotated[SecretStr, BeforeValidator(lambda token: str(token).strip()), Field(min_length=1)]


class Auth(Section):
    token: Token | None
    ingest_token: Token | None = None

    @model_validator(mode="after")
    def _tokens_differ(self) -> Self:
        if self.ingest_token and self.ingest_token == self.token:
            raise ValueError("`ingest_token` must differ from `token`, or every sender could read and erase rows")
        return self


def _auth(given: Any) -> Any:
    if given == "none":
        return Auth.model_construct(token=None)
    if not isinstance(given, dict):
        raise ValueError("write `auth: {token: ...}` or `auth: none`")
    return given


class Tls(Section):
    cert_file: RelativePath
    key_file: RelativePath


def _base_url(url: str) -> str:
    """Links are made by appending to it. It is sent out with every alert, so it must hold no password."""
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~%/:-]*)?", url):
        raise ValueError("write the daemon's address as in https://monitor.example.org, with no password or query")
    return url.rstrip("/")


class ServerSettings(Section):
    listen: Annotated[Address, PlainValidator(parse_address)] = Address("127.0.0.1", 10464)
    auth: Annotated[Auth, BeforeValidator(_auth)] | None = None
    tls: Tls | None = None
    external_url: Annotated[str, AfterValidator(_base_url)] | None = None

    @property
    def token(self) -> str | None:
        return self.auth.token.get_secret_value() if self.auth and self.auth.token else None

    @property
    def ingest_token(self) -> str | None:
        return self.auth.ingest_token.get_secret_value() if self.auth and self.auth.ingest_token else None


def check_exposure(config: ServerSettings, listen: Address) -> None:
    if config.auth is None and not is_loopback(listen.host):
        raise UserError(
            f"listening on {listen} lets other machines in: "
            "set `auth: {token: ...}` in the config, or `auth: none` if the network is trusted"
        )

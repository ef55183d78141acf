"""The key that says who is sent a message when a model gets worse."""

import re
from collections import Counter
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from monitor.config.schedule import WrittenSchedule
from monitor.config.values import Names, SecretUrl, Section, listed, mistake


class Receiver(Section):
    """Its URL is a secret, so no error may quote it, and everything else knows it by its name."""

    name: Annotated[str, Field(pattern=r"^[\w.-]{1,63}$")] | None = None
    webhook: SecretUrl | None = None
    url: SecretUrl | None = None
    severity: Literal["warning", "critical"] = "warning"  # the lowest that it is told of
    models: Names | None = None
    alerts: bool = True
    report: WrittenSchedule | None = None

    @model_validator(mode="after")
    def _can_be_sent_something(self) -> Self:
        if (self.webhook is None) == (self.url is None):
            raise mistake("write either `webhook: https://...` or `url:` with an Apprise URL")
        if self.webhook and not _is_web_address(self.webhook):
            raise mistake("is not an http:// or https:// address; an Apprise URL goes under `url`", "webhook")
        if self.url and not re.match(r"[A-Za-z][A-Za-z0-9]{0,15}://", self.address):
            raise mistake("is not an Apprise URL, such as slack://TOKEN or mailtos://USER:PASSWORD@HOST", "url")
        if not self.alerts and not self.report:
            raise mistake("without a `report`, this receiver would be sent nothing", "alerts")
        return self

    @property
    def address(self) -> str:
        secret = self.webhook or self.url
        assert secret
        return secret.get_secret_value()

    @property
    def kind(self) -> str:
        return "webhook" if self.webhook else self.address.partition("://")[0].lower()

    def covers(self, model: str) -> bool:
        return self.models is None or model in self.models


def _is_web_address(url: SecretStr) -> bool:
    try:
        parts = urlsplit(url.get_secret_value())
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


class NotifySettings(Section):
    notify: Annotated[tuple[Receiver, ...], BeforeValidator(listed)] = ()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = self._names()
        for position, name in enumerate(names):
            if name in names[:position]:
                raise mistake(f"an earlier receiver is called {name!r} too", "notify", position, "name")
        return self

    @property
    def receivers(self) -> dict[str, Receiver]:
        """By name. One that is given none is called after its kind: `slack`, then `slack-2`."""
        return dict(zip(self._names(), self.notify, strict=True))

    def _names(self) -> list[str]:
        unnamed: Counter[str] = Counter()
        names = []
        for receiver in self.notify:
            unnamed[receiver.kind] += not receiver.name
            number = unnamed[receiver.kind]
            names.append(receiver.name or (f"{receiver.kind}-{number}" if number > 1 else receiver.kind))
        return names

"""What the user has said, and what is left to ask."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitor.errors import UserError
from monitor.terminal import printable


@dataclass(frozen=True)
class Given:
    """Each is an option of `init`, and replaces a guess."""

    prediction: str | None = None
    outcome: str | None = None
    task: str | None = None
    timestamp_format: str | None = None


class Choice(NamedTuple):
    options: dict[str, str]  # fields of `Given`
    why: str

    @property
    def flags(self) -> str:
        flags = ((f"--{key.replace('_', '-')}", shlex.quote(value)) for key, value in self.options.items())
        return " ".join(flag + ("=" if value.startswith("-") else " ") + value for flag, value in flags)

    def __str__(self) -> str:
        return printable(f"{self.flags}  # {self.why}")


class Question(UserError):
    """The data does not decide. Its message suits a user who cannot be asked."""

    def __init__(self, doubt: str, answers: Sequence[Choice]) -> None:
        self.doubt = printable(doubt)
        self.answers = answers
        super().__init__(
            "\n  ".join([f"{self.doubt} Run it again with the options that are right:", *map(str, answers)])
        )

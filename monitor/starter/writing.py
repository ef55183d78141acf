"""Writes settings as YAML, each with the reason for it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import yaml

_COMMENTS_AT = 44


class Setting(NamedTuple):
    key: str
    value: Any  # a tuple holds the settings below it
    why: str = ""
    is_on: bool = True  # or else it is a suggestion, in a comment


def as_config(model: str, settings: Iterable[Setting]) -> str:
    lines = as_yaml([Setting("models", (Setting(model, tuple(settings)),))])
    return "\n".join(["# Proposed by `model-monitor init`. Check the guesses.", *lines, ""])


def as_yaml(settings: Sequence[Setting], indent: str = "") -> Iterator[str]:
    for key, value, why, is_on in settings:
        below = value if isinstance(value, tuple) else ()
        line = f"{indent}{'' if is_on else '# '}{_flow(key)}:" + ("" if below else f" {_flow(value)}")
        comment = why if why.isprintable() else ascii(why)[1:-1]
        yield f"{line.ljust(_COMMENTS_AT)}  # {comment}" if comment else line
        yield from as_yaml(below, indent + "  ")


class _Dumper(yaml.SafeDumper):
    """The config reads every scalar as text, so `no` and `07` need no quotes. `${` would name a variable."""

    yaml_implicit_resolvers = {
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def represent_text(self, value: object) -> yaml.ScalarNode:
        text = str(value).replace("${", "$${")
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


for kind in str, int, float:
    _Dumper.add_representer(kind, _Dumper.represent_text)


def _flow(value: Any) -> str:
    text = yaml.dump(
        [value], Dumper=_Dumper, default_flow_style=True, allow_unicode=True, width=1 << 30, sort_keys=False
    )
    return text.strip()[1:-1]

"""Reads a YAML file into plain values, and remembers the line of each."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from monitor.errors import UserError

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000  # after anchors are expanded
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_SECRET_PLACE = re.compile(
    r"/(auth/\w+|notify/(webhook|url)|models/[^/]+/sources/\w+/(url|options|schema_registry))(/|$)"
)

# What pasting brings along, and YAML's own message does not name.
_PASTED = {
    "\u00a0": "has a no-break space; type a plain one",
    "\t": "has a tab; indent with spaces",
    "```": "has a code fence; delete the line",
}


class Document:
    """A YAML file. Its scalars stay text until the schema types them: YAML would misread `no`, `07` and `1e-6`.

    Without `needs_secrets`, a token or a URL whose environment variable is not set gets a stand-in.
    """

    def __init__(self, path: Path, needs_secrets: bool = True) -> None:
        self.path = path
        self._needs_secrets = needs_secrets
        self._values = 0
        try:
            with path.open("rb") as file:
                source = file.read(MAX_BYTES + 1)
            if len(source) > MAX_BYTES:
                raise UserError(f"{path}: larger than the limit of 1 MiB")
            self._root = yaml.compose(source, yaml.SafeLoader)
            self.content = self._plain(self._root, "") if self._root else {}
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise UserError(_pasted(path, source, line) or f"{path}:{line}: not valid YAML: {cause}") from None
        except yaml.reader.ReaderError as error:
            raise UserError(f"{path}: byte {error.position}: {error.reason}; save the file as UTF-8") from None
        except RecursionError:
            raise UserError(f"{path}: nested too deeply, or an anchor contains itself") from None

    def describe(self, keys: Sequence[str | int], message: str) -> str:
        """An error as `file:line: key: message`, at the deepest of the keys that the file has."""
        node = self._root
        line = 0
        for key in keys:
            entries = self._entries(node) if isinstance(node, yaml.MappingNode) else {}
            if key in entries:
                key_node, node = entries[str(key)]
                line = key_node.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
                line = node.start_mark.line
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
        return f"{self.path}:{line + 1}: {place or 'top level'}: {message}"

    def _plain(self, node: yaml.Node, place: str) -> Any:
        """`place` has the keys that lead to the node, as in `/auth/token`."""
        if isinstance(node, yaml.MappingNode):
            return {key: self._plain(value, f"{place}/{key}") for key, (_, value) in self._entries(node).items()}
        self._count(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, place) for item in node.value]
        if node.tag == _NULL:
            return None
        if not self._needs_secrets and _SECRET_PLACE.match(place):
            for escaped, name in _VARIABLE.findall(node.value):
                if not escaped and name not in os.environ:
                    return f"https://unset.invalid/{name}"
        return _VARIABLE.sub(lambda found: self._variable(found, node), node.value)

    def _variable(self, found: re.Match[str], node: yaml.Node) -> str:
        escaped, name = found.groups()
        if escaped:
            return found[0][1:]
        if name not in os.environ:
            raise self._error(node, f"the environment variable {name} is not set")
        return os.environ[name]

    def _entries(self, node: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, "only keys and values can be merged with <<")
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        inherited: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        self._count(node)
        for key, value in node.value:
            self._count(key)
            if key.tag == _MERGE:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self._entries(source) | inherited
            elif not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text")
            elif key.value in own:
                raise self._error(
                    key, f"{key.value}: repeated key, first on line {own[key.value][0].start_mark.line + 1}"
                )
            else:
                own[key.value] = key, value
        return inherited | own

    def _count(self, node: yaml.Node) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._error(node, f"more than the limit of {MAX_VALUES:,} values, once anchors are expanded")

    def _error(self, node: yaml.Node, message: str) -> UserError:
        return UserError(f"{self.path}:{node.start_mark.line + 1}: {message}")


def _pasted(path: Path, source: bytes, failed_at: int) -> str | None:
    """An error that names a pasted character on the line that failed or the one before, where the cause may lie."""
    for number, line in enumerate(source.splitlines(), 1):
        for mark, cause in _PASTED.items():
            if number in (failed_at - 1, failed_at) and mark.encode() in line:
                return f"{path}:{number}: not valid YAML: the line {cause}"
    return None

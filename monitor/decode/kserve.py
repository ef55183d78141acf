"""Reads a response that KServe's inference logger has passed on, in the V1 or the V2 protocol."""

import math
import re
import reprlib
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from monitor.decode.cells import MAX_TEXT
from monitor.decode.events import Decoder
from monitor.decode.paths import root_of
from monitor.decode.records import JsonReader, Parsed, Unreadable, limit_values
from monitor.decode.standard import parse_standard

RESPONSE = "org.kubeflow.serving.inference.response"
MAX_ROWS = 50_000
MAX_UNPACKED = 16 << 20
ID_SOURCES = ("response", "ce-id")

# How gzip starts, and deflate in zlib's wrapper at each level. No JSON starts so.
_COMPRESSED = (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")

# The logger passes on every answer of the model server. These keys mark those that hold no prediction.
_OTHER_ANSWERS = frozenset(["ready", "live", "status", "models", "platform", "extensions", "explanations"])
_ATTRIBUTES = {"Ce-Namespace": "namespace", "Ce-Endpoint": "endpoint", "Ce-Inferenceservicename": "inference_service"}

Event = dict[str, Any]


class _Tensor(msgspec.Struct):
    name: str
    shape: list[int]
    data: list[Any]


@dataclass(frozen=True)
class LoggedResponse:
    """A reader of one response."""

    decoder: Decoder
    headers: Mapping[str, str]
    output: str | None = None  # the name of the prediction among the outputs
    column: int | None = None  # its place in a row
    id_source: str | None = None  # which of `ID_SOURCES` holds the caller's id

    def parse(self, reader: JsonReader, body: bytes) -> Parsed:
        """The response's events. What cannot be read counts as a rejected one, since nobody else would notice."""
        try:
            body = _unpacked(body) if is_compressed(body) else body
            limit_values(body)
            response = msgspec.json.decode(body.strip() or b'{"live": true}', type=dict)
            return parse_standard(self.decoder, reader, b"\n".join(map(msgspec.json.encode, self._events(response))))
        except (ValueError, RecursionError, msgspec.DecodeError, Unreadable) as error:
            parsed = reader.ndjson(b"{}")
            parsed.problems.add(0, None, "malformed", f"not a V1 or V2 response in JSON that can be used: {error}")
            return parsed

    def _events(self, response: dict[str, Any]) -> Iterator[Event]:
        rows = self._rows(response)
        shared = self._shared(response)
        id_parts = self.decoder.model.fields.id
        id = shared.pop(id_parts[0], None) or self._call_id(response)
        numbered = id is not None and len(rows) > 1 and "row" not in id_parts
        fields = self.decoder.model.fields
        names = [fields.prediction, *fields.prediction_columns.values()]
        for position, row in enumerate(rows):
            event = shared | {"row": position, id_parts[0]: f"{id}/{position}" if numbered else id}
            yield event | self._record(row, names)

    def _call_id(self, response: dict[str, Any]) -> str | None:
        """Where the caller gave none, the model server and the logger each make up a random UUID."""
        answered = _short(response.get("id"))
        logged = _short(self.headers.get("Ce-Id"))
        if not answered or not logged:
            return answered or logged
        if self.id_source:
            return answered if self.id_source == "response" else logged
        return logged if _RANDOM_UUID.fullmatch(answered) and not _RANDOM_UUID.fullmatch(logged) else answered

    def _rows(self, response: dict[str, Any]) -> list[Any]:
        if "predictions" in response:
            rows = response["predictions"]
            rows = rows if isinstance(rows, list) else [rows]
            _limit(len(rows))
            return list(rows)
        if "outputs" in response and "platform" not in response:
            return self._tensor_rows(msgspec.convert(response["outputs"], list[_Tensor]))
        if _OTHER_ANSWERS.isdisjoint(response):
            raise Unreadable(f"it has neither `predictions` nor `outputs`, only {reprlib.repr(list(response))}")
        return []

    def _tensor_rows(self, tensors: list[_Tensor]) -> list[Any]:
        name = self.output or self.decoder.model.fields.prediction
        names = [tensor.name for tensor in tensors]
        if len(tensors) == 1 and not self.output:
            return _split(tensors[0])
        if name not in names and set(names).isdisjoint(self.decoder.model.fields.prediction_columns.values()):
            raise Unreadable(f"add ?output=NAME to the logger's URL, with one of {reprlib.repr(names)}")
        columns = {tensor.name: _split(tensor) for tensor in tensors if tensor.name in (name, *self.decoder.fields)}
        for other in columns.keys() - {name}:  # a segment or an id, in a column of its own
            columns[other] = [row[0] if isinstance(row, list) and len(row) == 1 else row for row in columns[other]]
        if len(set(map(len, columns.values()))) > 1:
            raise Unreadable(f"the outputs {list(columns)} differ in their number of rows")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _record(self, row: Any, names: list[str]) -> Event:
        """The row's fields. It is a prediction, or an object that holds one under `names`, beside other fields."""
        own = names[0]
        if not isinstance(row, dict) or not (self.output or any(name in row or root_of(name) in row for name in names)):
            row = {own: row}
        elif self.output:
            if self.output not in row:
                raise Unreadable(f"?output={self.output} is not one of {reprlib.repr(list(row))}")
            row = row | {own: row[self.output]}
        if self.column is not None:
            values = row.get(own)
            if not isinstance(values, list) or self.column >= len(values):
                raise Unreadable(f"{reprlib.repr(values)} has no ?column={self.column}")
            row = row | {own: values[self.column]}
        return dict(row)

    def _shared(self, response: dict[str, Any]) -> Event:
        """The fields that the config names and the whole call has a value for."""
        known = {field: self.headers.get(header) for header, field in _ATTRIBUTES.items()}
        known |= {name: response.get(name) for name in ("model_name", "model_version")}
        metadata = msgspec.json.decode(self.headers.get("Ce-Metadata") or "null", type=dict[str, list[str]] | None)
        known |= {_field_name(header): values[0] for header, values in (metadata or {}).items() if values}
        shared = {name: _short(known.get(_field_name(name))) for name in self.decoder.fields}
        shared = {name: value for name, value in shared.items() if value is not None}
        return {"timestamp": _short(self.headers.get("Ce-Time"))} | shared


def is_compressed(body: bytes) -> bool:
    """The logger copies the bytes that the model server sent to its caller, but not their Content-Encoding."""
    return body.startswith(_COMPRESSED)


def _unpacked(body: bytes) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either wrapper
    try:
        plain = inflater.decompress(body, MAX_UNPACKED + 1)
    except zlib.error as error:
        raise Unreadable(f"its gzip or deflate is damaged: {error}") from None
    if len(plain) > MAX_UNPACKED:
        raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED >> 20} MiB")
    if not inflater.eof:
        raise Unreadable("its gzip or deflate is cut short")
    return plain


def _field_name(header: str) -> str:
    """X-Trip-Id is trip_id."""
    return header.lower().replace("-", "_").removeprefix("x_")


def _short(value: Any) -> str | None:
    """The value as text, cut just past the decoder's limit, since each row gets a copy."""
    return None if value is None else str(value)[: MAX_TEXT + 1]


def _limit(rows: int) -> None:
    if rows > MAX_ROWS:
        raise Unreadable(f"it has more than the limit of {MAX_ROWS:,} rows")


def _split(tensor: _Tensor) -> list[Any]:
    """The tensor's rows, along its first axis. Its data may be flat or nested."""
    values = tensor.data
    shape = tensor.shape or [1]
    while values and all(isinstance(value, list) for value in values):
        values = [inner for value in values for inner in value]
    if len(shape) > 8 or min(shape) < 0 or math.prod(shape) != len(values) or (shape[0] > 1 and not values):
        raise Unreadable(f"{len(values)} values do not fill the shape {reprlib.repr(shape)} of {tensor.name[:100]!r}")
    _limit(shape[0])
    if len(shape) == 1 or not shape[0]:
        return values
    width = len(values) // shape[0]
    return [values[row * width : (row + 1) * width] for row in range(shape[0])]

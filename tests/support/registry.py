"""The routes of Confluent's Schema Registry that a consumer uses, on loopback."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PASSWORD = "hunter2"


class FakeRegistry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://monitor:{PASSWORD}@127.0.0.1:{self.server_port}"
        self.schemas = {}  # by path
        self.failing = {}  # the status to answer, by the start of a path
        self.serializes = True
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def add(self, kind, schema, subject="unused", references=()):
        """Returns the schema's frames: with its id, and with its GUID. `references` are subjects."""
        number = len(self.schemas) + 1
        guid = uuid.UUID(int=number)
        entry = {"schema": schema, "id": number, "guid": str(guid), "subject": subject, "version": 1}
        entry["references"] = [{"name": name, "subject": name, "version": 1} for name in references]
        entry |= {} if kind == "AVRO" else {"schemaType": kind}
        for path in f"/schemas/ids/{number}", f"/schemas/guids/{guid}", f"/subjects/{subject}/versions/1":
            self.schemas[path] = entry
        return b"\0" + number.to_bytes(4), b"\1" + guid.bytes

    def answer(self, path, query, authorization):
        status = next((status for start, status in self.failing.items() if path.startswith(start)), None)
        if status:
            return status, "a proxy's own page"
        if authorization != f"Basic {base64.b64encode(f'monitor:{PASSWORD}'.encode()).decode()}":
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if path not in self.schemas:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        entry = self.schemas[path]
        if entry.get("schemaType") != "PROTOBUF":
            return 200, entry | {"schema": json.dumps(entry["schema"])}
        if self.serializes and query.get("format") == ["serialized"]:
            return 200, entry | {"schema": base64.b64encode(entry["schema"].SerializeToString()).decode()}
        return 200, entry | {"schema": 'syntax = "proto3";'}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path)
        status, content = self.server.answer(parts.path, parse_qs(parts.query), self.headers["Authorization"])
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

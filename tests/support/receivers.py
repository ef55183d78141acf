"""A webhook and a mail server on loopback, which keep what they are sent."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from tests.support.daemon import eventually, free_port


class Inbox:
    def __init__(self):
        self.received = []

    def wait_for(self, count):
        """The message that makes this many."""
        eventually(lambda: len(self.received) >= count)
        return self.received[count - 1]


class Webhook(Inbox):
    """It answers `status(body)`, and keeps only what it accepts."""

    def __enter__(self):
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = webhook.status(body)
                webhook.headers = self.headers
                (webhook.received if status == 200 else webhook.refused).append(body)
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(b"ok")

        self.status = lambda body: 200
        self.refused = []
        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class MailServer(Inbox):
    """It listens inside each `with` block. It knows every address but those of `nobody`."""

    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.url = f"mailto://127.0.0.1:{self.port}?from=monitor@example.org&to=team@example.org"

    def __enter__(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port)
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

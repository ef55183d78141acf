"""The daemon's certificate, which a reload reads again."""

import ssl

from monitor.config.server import Tls
from monitor.errors import UserError


class Certificate:
    def __init__(self, tls: Tls) -> None:
        self._tls = tls
        self.context = self._loaded(ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))

    def renew(self) -> None:
        """The pair is tried on a spare context first: one that fails halfway would leave the real one without a key."""
        self._loaded(ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
        self._loaded(self.context)

    def _loaded(self, context: ssl.SSLContext) -> ssl.SSLContext:
        tls = self._tls
        try:
            context.load_cert_chain(tls.cert_file, tls.key_file, password=self._refuse_pass_phrase)
        except OSError as error:
            raise UserError(f"tls: cannot load {tls.cert_file} with {tls.key_file}: {error.strerror}") from None
        return context

    def _refuse_pass_phrase(self) -> str:
        raise UserError(f"tls: {self._tls.key_file} is encrypted; give a key without a pass phrase")

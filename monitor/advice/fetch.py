"""Gets advice from outside the daemon: by asking it, or while it is stopped from its data folder."""

import http.client
import json
import ssl
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

from monitor.advice.advise import advise
from monitor.advice.words import Advice
from monitor.config import Config
from monitor.errors import UserError
from monitor.metrics.thresholds import Goal
from monitor.pipeline.plan import Plan
from monitor.pipeline.sample import newest_pairs_in_folder

_TIMEOUT = 300
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Unreachable(UserError):
    pass


def from_folder(data_dir: Path, plan: Plan, goals: list[Goal], pairs: int) -> Advice:
    return advise(newest_pairs_in_folder(data_dir, plan, pairs), goals)


def from_daemon(config: Config, url: str | None, plan: Plan, goals: list[Goal], pairs: int) -> Advice:
    listen = config.listen._replace(host=_ANY_ADDRESS.get(config.listen.host, config.listen.host))
    base = url or f"{'https' if config.tls else 'http'}://{listen}"
    query = urlencode({"goal": [goal.name for goal in goals], "pairs": pairs}, doseq=True)
    try:
        parts = urlsplit(base if "://" in base else f"http://{base}")
        connection = (
            http.client.HTTPSConnection(parts.netloc, timeout=_TIMEOUT, context=_trust(config, pinned=not url))
            if parts.scheme == "https"
            else http.client.HTTPConnection(parts.netloc, timeout=_TIMEOUT)
        )
        with closing(connection):
            headers = {"Authorization": f"Bearer {config.token}".encode()} if config.token else {}
            connection.request(
                "GET", f"{parts.path.rstrip('/')}/v1/models/{quote(plan.name)}/advice?{query}", None, headers
            )
            response = connection.getresponse()
            body = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(f"no daemon answers at {base} ({getattr(error, 'strerror', None) or error})") from None
    if response.headers.get_content_type() != "application/json":
        raise UserError(f"{base} answered {response.status} {response.reason}, and not as a model-monitor does")
    answer: Advice = json.loads(body)
    if response.status != 200:
        raise UserError(f"{base} answered {response.status}: {answer.get('error')}")
    return answer


def _trust(config: Config, pinned: bool) -> ssl.SSLContext:
    """At the config's own address, the daemon is known by its certificate, whatever name that bears."""
    if not (pinned and config.tls):
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(config.tls.cert_file)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context

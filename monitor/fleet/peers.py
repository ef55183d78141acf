"""Finds the replicas, and fetches what each has to tell."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp

from monitor.config import Config
from monitor.config.server import Address
from monitor.fleet.records import ReplicaRecord
from monitor.fleet.wire import NOTIFIES, PATH, UnreadableAnswer, decode

TIMEOUT = 4.0  # a busy replica takes 2 s over its report, and Prometheus gives a scrape 10 s
GONE_SECONDS = 300.0  # how long a replica that has left the DNS name is shown as missing: too short to alert


@dataclass(frozen=True)
class Peers:
    addresses: Sequence[Address]
    dns: Address | None = None  # a name with an address for each replica


class Fetcher:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._resolved: list[Address] = []
        self._listed_at: dict[Address, float] = {}

    async def fetch(self, config: Config, now: float) -> dict[str, ReplicaRecord | str]:
        """By address, each replica's answer or the reason that there is none."""
        names = {address: address.host for address in self._peers.addresses}  # the name that each certificate must have
        failures = {}
        dns = self._peers.dns
        if dns:
            failures = await self._resolve(dns, now)
            names |= dict.fromkeys(self._resolved, dns.host)
        headers = {"Authorization": f"Bearer {config.token}"} if config.token else {}
        if config.notify:
            headers[NOTIFIES] = "true"
        trust = None
        if config.tls:
            trust = ssl.create_default_context()
            trust.load_verify_locations(config.tls.cert_file)
        connector = aiohttp.TCPConnector(limit=0)  # all replicas at once
        timeout = aiohttp.ClientTimeout(TIMEOUT)
        async with aiohttp.ClientSession(connector=connector, headers=headers, timeout=timeout) as session:
            answers = await asyncio.gather(*(_ask(session, address, name, trust) for address, name in names.items()))
        return failures | dict(zip(map(str, names), answers, strict=True))

    async def _resolve(self, dns: Address, now: float) -> dict[str, str]:
        """Looks up the replicas' addresses, or keeps the last ones. Returns why any that was listed is missing."""
        try:
            async with asyncio.timeout(TIMEOUT / 2):
                found = await asyncio.get_running_loop().getaddrinfo(*dns, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            return {str(dns): f"the name does not resolve ({str(error) or 'no answer'})"}
        hosts = {(family, str(address[0])) for family, _, _, _, address in found}
        first_family, _ = min(hosts)  # a replica with addresses of both families is still one
        self._resolved = sorted(Address(host, dns.port) for family, host in hosts if family == first_family)
        recent = {address: at for address, at in self._listed_at.items() if now - at < GONE_SECONDS}
        self._listed_at = recent | dict.fromkeys(self._resolved, now)
        return {str(address): f"{dns.host} lists it no longer" for address in recent if address not in self._resolved}


async def _ask(
    session: aiohttp.ClientSession, at: Address, name: str, trust: ssl.SSLContext | None
) -> ReplicaRecord | str:
    url = f"{'https' if trust else 'http'}://{at}{PATH}"
    try:
        request = session.get(url, ssl=trust or True, server_hostname=name if trust else None, allow_redirects=False)
        async with request as response:
            body = await response.read()
        if response.status != 200:
            return f"it answers {response.status}: {body[:200].decode(errors='replace')!r}"
        return decode(body)
    except TimeoutError:
        return f"no answer within {TIMEOUT:.0f} s"
    except aiohttp.ClientError as error:
        return "it refuses the connection" if isinstance(error.__cause__, ConnectionRefusedError) else str(error)
    except (UnreadableAnswer, ValueError) as error:  # the latter for an address or a token that no request can hold
        return str(error)

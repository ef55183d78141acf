"""Runs the demo: steady traffic, then a fault in each model, then their alerts and the causes."""

import asyncio
import os
import signal
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.live import Live

from monitor.client.calls import Client
from monitor.config.server import Address, is_loopback
from monitor.demo.models import HISTORY_DAYS, ChickWeight, LiveModel, Phishing
from monitor.demo.screen import table
from monitor.errors import UserError
from monitor.pipeline.report import Report
from monitor.service.daemon import Daemon
from monitor.service.server import running

CONFIG = Path(__file__).with_name("config.yaml")
STEP_SECONDS = 0.25
REQUESTS_A_STEP = 75
EVIDENCE = 1000  # rows since the onset, before a cause is shown: the first one rests on only a few


async def show(listen: Address, fault_after: float, keep_running: bool) -> None:
    """Runs the demo until it has named the causes, or until Ctrl-C or SIGTERM cancels it."""
    demo = asyncio.create_task(_run(listen, fault_after, keep_running))
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, demo.cancel)
    with suppress(asyncio.CancelledError):
        await demo


async def _run(listen: Address, fault_after: float, keep_running: bool) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    async with AsyncExitStack() as stack:
        config = Path(stack.enter_context(TemporaryDirectory(prefix="model-monitor-demo-"))) / "config.yaml"
        config.write_text(CONFIG.read_text() + _auth(listen))
        models = [ChickWeight(), Phishing()]
        daemon = await stack.enter_async_context(running(config, listen))
        url = f"http://{daemon.listen.local}"
        clients = {model: Client(model.name, url) for model in models}
        for client in clients.values():
            stack.push_async_callback(asyncio.to_thread, client.close)

        console.print("Two models are predicting and learning. Each outcome comes 2 s after its prediction.")
        console.print(f"  Status page  {url}/?range=live\n  Metrics      {url}/metrics\n  Config       {CONFIG}")
        console.print(f"They have {HISTORY_DAYS} days of history, and the default alerts.")
        for model, client in clients.items():
            await asyncio.to_thread(model.backfill, client, time.time())
        console.print(f"Something will go wrong in about {fault_after:.0f} s.")
        with Live(console=console, auto_refresh=False) as live:
            await _feed(daemon, clients, live, fault_after, keep_running)
    if not keep_running:
        console.print("\nTo leave it running and explore the status page: model-monitor demo --keep-running")


def _auth(listen: Address) -> str:
    if is_loopback(listen.host):
        return ""
    if not os.environ.get("MODEL_MONITOR_TOKEN"):
        raise UserError(f"listening on {listen} lets other machines in: set MODEL_MONITOR_TOKEN to a password first")
    return "auth: {token: '${MODEL_MONITOR_TOKEN}'}\n"


async def _feed(
    daemon: Daemon, clients: dict[LiveModel, Client], live: Live, fault_after: float, forever: bool
) -> None:
    start = time.monotonic()
    faulty = False
    announced: set[tuple[str, str]] = set()  # the breached alerts, each with its model
    causes: dict[str, str] = {}  # by model
    printed = 0.0
    while forever or len(causes) < len(clients):
        seconds = time.monotonic() - start
        if not faulty and seconds >= fault_after:
            faulty = True
            for model in clients:
                live.console.print(f"Fault in {model.name}: {model.fault}.", style="yellow")
        for model, client in clients.items():
            model.serve(client, REQUESTS_A_STEP, seconds, faulty)
        await asyncio.sleep(STEP_SECONDS)

        await daemon.worker.refresh()
        reports = [model.report for model in daemon.pipeline.models.values()]
        live.update(table(reports, seconds), refresh=True)
        if not live.console.is_terminal and seconds - printed >= 10:
            printed = seconds
            live.console.print(live.renderable)
        for report in reports:
            for verdict in report.verdicts:
                name = verdict.alert.name
                key = report.plan.name, name
                if verdict.breached and verdict.alert.pages and key not in announced:
                    announced.add(key)
                    live.console.print(f"{name} is breached in {report.plan.name}: {verdict.text}", style="bold red")
        if len(causes) < len(clients):
            causes = _causes(reports)
            if len(causes) == len(clients):
                for name, cause in causes.items():
                    live.console.print(f"Cause in {name}: {cause}.", style="bold")


def _causes(reports: list[Report]) -> dict[str, str]:
    incidents = {report.plan.name: report.open_incident for report in reports}
    return {
        name: incident.causes[0].text
        for name, incident in incidents.items()
        if incident and incident.explained and incident.causes and incident.explained.evidence >= EVIDENCE
    }

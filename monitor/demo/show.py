"""Runs the demo: steady traffic, then a fault in each model, then their alerts."""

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
from monitor.demo.models import ChickWeight, LiveModel, Phishing
from monitor.demo.screen import table
from monitor.errors import UserError
from monitor.service.daemon import Daemon
from monitor.service.server import running

CONFIG = Path(__file__).with_name("config.yaml")
STEP_SECONDS = 0.25
REQUESTS_A_STEP = 75


async def show(listen: Address, fault_after: float, keep_running: bool) -> None:
    """Runs the demo until its alerts are breached, or until Ctrl-C or SIGTERM cancels it."""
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
        address = daemon.listen._replace(host="127.0.0.1") if listen.host == "0.0.0.0" else daemon.listen
        url = f"http://{address}"
        clients = {model: Client(model.name, url) for model in models}
        for client in clients.values():
            stack.push_async_callback(asyncio.to_thread, client.close)

        console.print("Two models are predicting and learning. Each outcome comes 2 s after its prediction.")
        console.print(f"  Status page  {url}/\n  Metrics      {url}/metrics\n  Config       {CONFIG}")
        console.print(f"Something will go wrong in about {max(fault_after, 12):.0f} s.")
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
    printed = 0.0
    while forever or len({model for model, _ in announced}) < len(clients):
        seconds = time.monotonic() - start
        # A fault that came while a baseline was being learned would pass for normal.
        learned = all(one.evaluable for model in daemon.pipeline.models.values() for one in model.report.verdicts)
        if not faulty and learned and seconds >= fault_after:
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
                key = report.plan.name, verdict.alert.name
                if verdict.breached and key not in announced:
                    announced.add(key)
                    live.console.print(f"{verdict.alert.name} is breached: {verdict.text}", style="bold red")

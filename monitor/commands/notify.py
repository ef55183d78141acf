"""Send a test message to each receiver under `notify`."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.errors import UserError, suggest


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--receiver", metavar="NAME", help="only this one")
    parser.epilog = "It needs no running daemon. It exits with 1 if any message is not delivered."


def run(arguments: Namespace) -> int:
    import asyncio

    from monitor.notify.errors import Undelivered
    from monitor.notify.messages import plain_message
    from monitor.notify.sending import check_receivers, root_url, send_message
    from monitor.pipeline.plan import load

    config, _ = load(arguments.config)
    receivers = config.receivers
    if not receivers:
        raise UserError(f"{arguments.config} has no `notify`; add one such as: notify: [{{webhook: 'https://...'}}]")
    if arguments.receiver and arguments.receiver not in receivers:
        raise UserError(f"--receiver: none is called {arguments.receiver!r}; {suggest(arguments.receiver, receivers)}")
    check_receivers(config)
    root = root_url(config, config.listen)
    has_failed = False
    for name in [arguments.receiver] if arguments.receiver else receivers:
        models = ", ".join(filter(receivers[name].covers, config.models))
        lines = [f"Nothing is wrong. This is the receiver {name}, for: {models}."]
        message = plain_message("ModelMonitorTest", "A test from model-monitor", lines, f"{root}/", time.time())
        try:
            asyncio.run(send_message(message, name, receivers[name], root))
            print(f"{name}: delivered")
        except Undelivered as error:
            print(f"{name}: failed: {error}")
            has_failed = True
    return int(has_failed)

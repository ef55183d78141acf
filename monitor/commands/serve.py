"""Run the daemon."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.fleet.peers import Peers


def add_arguments(parser: ArgumentParser, data_dir: str = "data, beside it") -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--listen", metavar="HOST:PORT", help="instead of the config's (default 127.0.0.1:10464)")
    parser.add_argument("--data-dir", metavar="DIR", type=Path, help=f"instead of the config's (default: {data_dir})")


def run(arguments: Namespace, peers: "Peers | None" = None) -> None:
    import uvloop

    from monitor.config.server import listen_option
    from monitor.service.server import serve

    listen = listen_option(arguments.listen) if arguments.listen else None
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    uvloop.run(serve(arguments.config, listen, arguments.data_dir, peers))

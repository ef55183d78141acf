"""Serve fleet-wide metrics, alerts and a status page, from the aggregates of several daemons."""

from argparse import ArgumentParser, Namespace

from monitor.commands import serve
from monitor.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    serve.add_arguments(parser, data_dir="`fleet` in the config's")
    parser.add_argument("peers", nargs="*", metavar="HOST:PORT", help="a daemon that runs the same config")
    parser.add_argument("--dns", metavar="NAME:PORT", help="a name that has an address for each such daemon")


def run(arguments: Namespace) -> None:
    from monitor.config.server import parse_address
    from monitor.fleet.peers import Peers

    if not arguments.peers and not arguments.dns:
        raise UserError("name the daemons to merge: their addresses, or --dns NAME:PORT")
    try:
        dns = parse_address(arguments.dns) if arguments.dns else None
        peers = Peers([parse_address(peer) for peer in arguments.peers], dns)
    except ValueError as error:
        raise UserError(str(error)) from None
    serve.run(arguments, peers)

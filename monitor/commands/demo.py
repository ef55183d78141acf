"""Watch two live models degrade, their alerts fire, and the causes named."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--listen", metavar="HOST:PORT", default="127.0.0.1:10464", help="default: %(default)s")
    parser.add_argument("--fault-after", metavar="SECONDS", type=float, default=20, help="default: %(default)s")
    parser.add_argument("--keep-running", action="store_true", help="go on after the alerts, until Ctrl-C")


def run(arguments: Namespace) -> None:
    import uvloop

    from monitor.config.server import listen_option
    from monitor.demo.show import show

    uvloop.run(show(listen_option(arguments.listen), arguments.fault_after, arguments.keep_running))

"""The command line. Each module here but `_options` is a command, with its docstring as the help.

A command has `add_arguments(parser)` and `run(arguments)`. It imports what it needs inside `run`, so that each one
starts without paying for the others.
"""

import argparse
import importlib
import os
import pkgutil
import sys

from monitor.errors import UserError


def main() -> None:
    # Nothing here multiplies large matrices, and idle BLAS threads cost memory and CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = argparse.ArgumentParser(prog="model-monitor", description="Tells you when a production model gets worse.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        if found.name.startswith("_"):
            continue
        module = importlib.import_module(f"{__name__}.{found.name}")
        command = commands.add_parser(found.name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    try:
        sys.exit(arguments.run(arguments))
    except UserError as error:
        sys.exit(str(error))
    except BrokenPipeError:  # as under `| head`
        sys.stdout = None
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)

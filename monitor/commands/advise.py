"""Find the best threshold and calibration repair for binary models, from their stored pairs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.commands._options import chosen_plans
from monitor.errors import UserError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path)
    parser.add_argument("--model", metavar="NAME", help="only this one (default: every binary model)")
    parser.add_argument(
        "--goal",
        action="append",
        default=[],
        help="what the threshold should serve: f1, f2, f0.5, mcc, or cost:FP:FN as in cost:1:5; may be repeated",
    )
    parser.add_argument("--pairs", metavar="N", help="how many of the newest pairs to use (default 20000)")
    parser.add_argument("--json", action="store_true", help="print JSON, by model")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--url", help="a running daemon to ask (default: at the config's `listen`)")
    where.add_argument("--data-dir", metavar="DIR", type=Path, help="a stopped daemon's data folder to read")


def run(arguments: Namespace) -> None:
    import json

    from monitor.advice.advise import can_advise, read_request
    from monitor.advice.fetch import from_daemon, from_folder
    from monitor.advice.terminal import show
    from monitor.client.posting import NotDelivered
    from monitor.pipeline.plan import load

    config, plans = load(arguments.config)
    plans = chosen_plans(plans, arguments.model) if arguments.model else list(filter(can_advise, plans))
    if not plans:
        raise UserError(f"advice is for binary models, and {arguments.config} has none")

    advice = {}
    for plan in plans:
        request = read_request(plan, arguments.goal, arguments.pairs)
        if arguments.data_dir:
            advice[plan.name] = from_folder(arguments.data_dir, plan, *request)
            continue
        try:
            advice[plan.name] = from_daemon(config, arguments.url, plan, *request)
        except NotDelivered as unreachable:
            if arguments.url or unreachable.status:
                raise
            try:
                advice[plan.name] = from_folder(config.data_dir, plan, *request)
            except UserError as error:
                raise UserError(f"{unreachable}, and {error}. Give --url or --data-dir") from None
    if arguments.json:
        print(json.dumps(advice, indent=2))
    else:
        for one in advice.values():
            show(one)

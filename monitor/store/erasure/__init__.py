"""Erases some ids from a model's ledgers, which nothing else may have open."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from monitor.store.erasure.learned import erase_learned, names_in_baselines, saved_rows
from monitor.store.erasure.rows import WaitingOutcomes, erase_events, erase_pairs, erase_set_aside, erase_texts
from monitor.store.erasure.traces import Traces, find_traces, names_used_by_others
from monitor.store.ledger import LEDGER, Ledger
from monitor.store.rewriting import rewrite


def erase(folders: Sequence[Path], ids: Collection[str], waiting_outcomes: WaitingOutcomes) -> int:
    """Returns how many of the ids were stored. The model's own folder comes first.

    A ledger changes in one transaction, and the own one first, since it names the segments of all. So after a crash,
    doing it again finds whatever is left.
    """
    with ExitStack() as stack:
        ledgers = [stack.enter_context(closing(Ledger(folder, durable=True))) for folder in folders]
        traces = [find_traces(ledger, ids) for ledger in ledgers]
        private = _private_names(ledgers, traces)
        their_own = {key: private[key] for found in traces for key in found.keys & private.keys()}
        for ledger, found in zip(ledgers, traces, strict=True):
            with ledger.transaction():
                paired = erase_pairs(ledger, found)
                erase_events(ledger, found, paired, waiting_outcomes)
                erase_set_aside(ledger, found)
                erase_texts(ledger, ids, private)
                erase_learned(ledger, found, their_own)
    # Also if nothing was found: free pages may hold ids that have expired, or that an earlier try has erased.
    for folder in folders:
        rewrite(folder / LEDGER)
    return len({id for found in traces for id in found.ids})


def _private_names(ledgers: list[Ledger], traces: list[Traces]) -> dict[int, str]:
    """The segment values and categories that came with the ids, and that no other stored row has."""
    private = {key: name for found in traces for key, name in found.names.items()}
    for ledger, found in zip(ledgers, traces, strict=True):
        used = names_used_by_others(ledger, saved_rows(ledger), found, set(private))
        learned = names_in_baselines(ledger, found)
        private = {key: name for key, name in private.items() if key not in used and name not in learned}
    return private

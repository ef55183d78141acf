"""Sorts a consumed batch by partition, and gives its events their times."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from confluent_kafka import Message

from monitor.columns import Rows
from monitor.decode.events import Decoder
from monitor.sources.kafka.partition import Partition

Messages = list[Any]  # the client's own annotations allow None for every part of a message


def sort_out(consumed: Messages) -> tuple[dict[int, dict[str, Messages]], Messages]:
    """The messages by partition and topic, and apart from them the client's notices."""
    notices = [message for message in consumed if message.error()] if any(map(Message.error, consumed)) else []
    messages = [message for message in consumed if not message.error()] if notices else consumed
    by_partition: dict[Any, dict[Any, Messages]] = {}
    for number, run in groupby(messages, Message.partition):
        for topic, some in groupby(run, Message.topic):
            by_partition.setdefault(number, {}).setdefault(topic, []).extend(some)
    return by_partition, notices


def unread(by_topic: Mapping[str, Messages], offsets: Mapping[str, int]) -> tuple[Messages, dict[str, int]]:
    """Also returns the offsets after them. A batch that spans a rebalance may hold a message twice."""
    messages = []
    after = dict(offsets)
    for topic in offsets:
        some = by_topic.get(topic, [])
        found = np.array([offsets[topic] - 1, *map(Message.offset, some)])
        is_new = found[1:] > np.maximum.accumulate(found[:-1])
        messages += some if is_new.all() else [some[row] for row in np.flatnonzero(is_new)]
        after[topic] = int(found.max()) + 1
    return messages, after


def stamp(rows: Rows, messages: Messages, partition: Partition, decoder: Decoder) -> None:
    milliseconds = np.array([message.timestamp()[1] for message in messages], float)
    rows["sent"] = np.where(milliseconds > 0, np.minimum(milliseconds / 1000, rows["arrival"]), rows["arrival"])
    if partition.stream.rebuilding:
        # As near as can be told, when they would have arrived had this replica been reading all along.
        rows["arrival"] = np.maximum.accumulate(np.maximum(rows["sent"], partition.latest_arrival))
        partition.latest_arrival = float(rows["arrival"][-1])
    if "due" in rows:
        rows["due"] = decoder.due(rows, rows["sent"])

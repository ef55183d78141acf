"""Takes a data frame into a `Rig` by each way that there is, written by the library that a user would write it with."""

from monitor.client.values import encode, rows
from monitor.decode.files.reader import read_file
from monitor.decode.files.uploads import uploads_of
from monitor.decode.standard import parse_standard


def _accept(rig, records, size, problems):
    batch = rig.model.plan.decoder.decode(records, size, rig.now, problems)
    rig.model.accept([batch], rig.now)
    return [problem.error for problem in batch.problems.values()]


def _post(rig, parsed):
    return _accept(rig, rig.model.plan.decoder.json.records(parsed.items), len(parsed.items), parsed.problems)


def by_calls(rig, *events):
    decoder = rig.model.plan.decoder
    return _post(rig, parse_standard(decoder, decoder.json, b"\n".join(map(encode, events))))


def by_file(rig, path):
    chunks = read_file(path, rig.model.plan.decoder)
    return [error for chunk in chunks for error in _accept(rig, chunk.records, chunk.size, chunk.problems)]


def by_sent_file(rig, path):
    reader = rig.model.plan.decoder.json
    return [error for upload in uploads_of(path) for error in _post(rig, reader.ndjson(upload.body))]


def by_client(rig, frame):
    return by_calls(rig, *rows(frame, {}))


def by_json(rig, frame):
    body = frame.to_json(orient="records", date_format="iso", date_unit="ns", default_handler=str)
    return _post(rig, rig.model.plan.decoder.json.json(body.encode()))


def by_csv(rig, frame):
    frame.to_csv(rig.folder / "table.csv", index=False)
    return by_file(rig, rig.folder / "table.csv")


def by_parquet(rig, frame):
    frame.to_parquet(rig.folder / "table.parquet", index=False)
    return by_file(rig, rig.folder / "table.parquet")


def by_sent_parquet(rig, frame):
    frame.to_parquet(rig.folder / "table.parquet", index=False)
    return by_sent_file(rig, rig.folder / "table.parquet")


def stored_pairs(rig):
    """Each pair as a dict of its columns, with its `id` and the names of its segments."""
    rig.pipeline.refresh()
    found = []
    with rig.model.stream.opened(rig.now) as opened:
        for pairs in opened.ledger.pairs.after(0):
            for values in zip(*(column.tolist() for column in pairs.values()), strict=True):
                pair = dict(zip(pairs, values, strict=True))
                id, names = opened.ledger.texts_of(pair["event"])
                segments = {name: names.get(key) for name, key in pair.items() if name.startswith("segment:")}
                found.append(pair | segments | {"id": id})
    return found

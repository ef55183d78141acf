"""Times each feature through each interface, at a usual size and at ten times that. It prints docs/costs.md's tables.

`python benchmarks/growth.py [WORD...]` runs the cases whose names hold one of the words. All take about 15 minutes.
"""

import sys
from functools import partial

import costs
import trips
from costs import command, filled, get

ROWS = 30_000
FORMS = {"CSV": "csv", "Parquet": "parquet", "NDJSON": "ndjson"}
PAGES = {"Status page": "/", "Status JSON": "/v1/status", "Report": "/report"}

# A case is the feature with its interface, the usual size with its unit, and the cost at a size.


def events_in():
    for name, form in {"NDJSON": "ndjson", "JSON": "json", "CSV": "csv"}.items():
        yield f"HTTP, {name}", ROWS, "rows", partial(costs.by_http, form)
    for way, cost in {"`send`": costs.by_send, "Source": costs.by_file_source, "`replay`": costs.by_replay}.items():
        for name, form in FORMS.items():
            yield f"{way}, {name}", ROWS, "rows", partial(cost, form)
    yield "Client, `log`", ROWS, "rows", partial(costs.by_client, False)
    yield "Client, `log_many`", ROWS, "rows", partial(costs.by_client, True)
    yield "Source, SQL", ROWS, "rows", costs.by_sql
    yield "Source, Kafka", ROWS, "rows", costs.by_kafka
    yield "KServe, 100 rows a response", ROWS, "rows", partial(costs.by_kserve, 100)
    yield "KServe, 1 row a response", 300, "rows", partial(costs.by_kserve, 1)
    yield "Source, CSV with half its rows bad", ROWS, "rows", costs.half_rejected
    yield "Nested: HTTP, NDJSON", ROWS, "rows", partial(costs.by_http, "ndjson", layout=trips.nested)
    for way, cost in {"`send`": costs.by_send, "`replay`": costs.by_replay}.items():
        yield f"Nested: {way}, Parquet", ROWS, "rows", partial(cost, "parquet", layout=trips.nested)
        yield f"Nested: {way}, JSON in CSV", ROWS, "rows", partial(cost, "csv", layout=trips.nested_as_text)


def questions():
    paths = {
        "Status page": "/",
        "Incident page": "/incident",
        "Causes: HTTP": f"/v1/models/m/explanation?since={trips.FAULT:.0f}",
        "Report: HTTP": "/report",
        "History: HTTP, by day": "/v1/models/m/history",
        "History: HTTP, by hour and city": "/v1/models/m/history?by=hour&field=city",
        "Advice: HTTP": "/v1/models/m/advice?pairs=200000",
    }
    for name, path in paths.items():
        yield name, ROWS, "pairs", lambda size, path=path: get(filled(size), path)
    yield "Advice: `advise`", ROWS, "pairs", costs.advise
    yield "Causes: `explain` on a file", ROWS, "pairs", partial(costs.on_file, "explain", "--since=2d")
    yield "Report: `report` on a file", ROWS, "pairs", partial(costs.on_file, "report", "--by=week")
    yield "History: `replay --by day`", ROWS, "pairs", partial(costs.on_file, "replay", "--by=day")
    for name, form in FORMS.items():
        yield f"Rows: `export`, {name}", ROWS, "pairs", partial(costs.export, form)
    yield "Rows: `export`, outcomes in random order", 300_000, "pairs", costs.export_scattered
    yield "Rows: `Client.pairs`", ROWS, "pairs", costs.client_pairs
    yield "Forget one id", ROWS, "pairs", partial(costs.forget, ids=1)
    yield f"Forget among {10 * ROWS:,} pairs", 3000, "ids", partial(costs.forget, 10 * ROWS)
    for name, form in FORMS.items():
        yield f"`init`, {name}", ROWS, "rows", lambda size, form=form: command("init", trips.file(size, form))
    yield "`init` on 20,000 wide rows", 20, "inputs", costs.init_on_wide


def folders():
    ways = {"`send`": costs.send_folder, "source": costs.follow_folder, "`replay`": costs.replay_folder}
    for way, cost in ways.items():
        for name, form in FORMS.items():
            yield f"Folder: {way}, {name}", 50, "files", partial(cost, form)
    yield "Folder: `init`, Parquet", 50, "files", lambda size: command("init", trips.folder(size, "parquet"))
    yield "Folder: 10 idle seconds, CSV", 50, "files", partial(costs.idle, "csv")
    yield "Folder: 10 idle seconds, NDJSON", 50, "files", partial(costs.idle, "ndjson")


def breadth():
    for name in "check", "rules", "dashboard":
        yield f"`{name}`", 20, "models", lambda size, name=name: costs.offline(name, costs.many(size))
    for name, path in PAGES.items():
        yield name, 4, "models", lambda size, path=path: get(filled(models=size), path)
        yield name, 100, "segments", lambda size, path=path: get(filled(100_000, cities=size), path)
    yield "Notify", 4, "models", costs.notify
    yield "Notify", 100, "segments", partial(costs.notify, 1)
    yield "Merge: 10 scrapes", 1, "replica", lambda size: costs.merge([filled(ROWS + more) for more in range(size)])
    yield "Merge: 10 scrapes", 4, "models", lambda size: costs.merge([filled(models=size)])
    yield "Merge: 10 scrapes", 100, "segments", lambda size: costs.merge([filled(100_000, cities=size)])
    yield "Comparing 100,000 pairs: HTTP", 3, "versions", costs.versions_by_http
    yield "Comparing 100,000 pairs: `replay`", 3, "versions", costs.versions_in_replay


TABLES = {"Events in": events_in, "Questions": questions, "Files of 100 rows": folders, "Breadth": breadth}


def main(words):
    for title, cases in TABLES.items():
        chosen = [case for case in cases() if not words or any(word.lower() in case[0].lower() for word in words)]
        if chosen:
            print(f"\n| {title} | Usual size | CPU-seconds | Ratio | Peak MB |\n|---|---|---|---|---|")
        with costs.kept:
            for name, size, unit, cost_at in chosen:
                usual = cost_at(size)
                large = cost_at(10 * size)
                ratio = large.seconds / (10 * max(usual.seconds, 0.01))  # the kernel counts in hundredths
                seconds = f"{usual.seconds:.2f} → {large.seconds:.2f}"
                megabytes = f"{usual.megabytes:.0f} → {large.megabytes:.0f}"
                print(f"| {name} | {size:,} {unit} | {seconds} | {ratio:.1f} | {megabytes} |", flush=True)
        filled.cache_clear()


if __name__ == "__main__":
    main(sys.argv[1:])

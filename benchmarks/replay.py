"""Times `model-monitor replay` on generated files, against pandas and scikit-learn on the same rows.

    python benchmarks/replay.py [--rows 10000000] [--case NAME ...]

The peer only loads the file, joins and computes the overall metrics: no windows, segments or alerts.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

MONTH = 30 * 86400
TIME = "strftime(make_timestamp((1.7e15 + {} * 1e6)::BIGINT), '%Y-%m-%dT%H:%M:%SZ') AS timestamp"
ID, REGION = "'trip-' || i AS id", "['north', 'south', 'east', 'west'][1 + i % 4] AS region"
PAIR = "round(x * 900 + 100, 2) AS prediction, round(x * 900 + 100 + noise * 90, 2) AS outcome"
SCORED = "round(x, 6) AS prediction, (noise < x)::INT AS outcome"
LATE = "round(x * 900 + 100 + noise * 90, 2) AS outcome"

# The model, then each file's name and columns. `t` is a row's time within a month.
CASES = {
    "csv": ("{task: regression}", {"a.csv": f"{TIME.format('t')}, {PAIR}"}),
    "csv-ids-segments": (
        "{task: regression, segments: [region]}",
        {"a.csv": f"{ID}, {TIME.format('t')}, {REGION}, {PAIR}"},
    ),
    "csv-shuffled": ("{task: regression}", {"a.csv": f"{ID}, {TIME.format(f'hash(-i) % {MONTH}')}, {PAIR}"}),
    "csv-binary": ("{task: binary}", {"a.csv": f"{ID}, {TIME.format('t')}, {SCORED}"}),
    "csv-two-files": (
        "{task: regression}",
        {
            "a.csv": f"{ID}, {TIME.format('t')}, {PAIR.split(', round')[0]}",
            "b.csv": f"{ID}, {TIME.format('(t + noise * 3600)')}, {LATE}",
        },
    ),
    "ndjson": ("{task: regression}", {"a.ndjson": f"{ID}, {TIME.format('t')}, {PAIR}"}),
    "parquet": ("{task: regression}", {"a.parquet": f"{ID}, to_timestamp(1.7e9 + t) AS timestamp, {PAIR}"}),
}

PEER = """
import json, sys, duckdb, pandas
from sklearn import metrics
readers = {
    "csv": pandas.read_csv,
    "ndjson": lambda path: pandas.concat(pandas.read_json(path, lines=True, chunksize=100_000)),
    "parquet": lambda path: duckdb.read_parquet(path).select("prediction, outcome").df(),
}
rows, *others = (readers[path.rpartition(".")[2]](path) for path in sys.argv[1:])
rows = rows.merge(others[0], on="id") if others else rows
y, p = rows.outcome, rows.prediction
found = {"auc": metrics.roc_auc_score(y, p)} if y.max() == 1 else {"rmse": metrics.root_mean_squared_error(y, p)}
print(json.dumps(found))
"""

# A child starts with its parent's peak of memory, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])
"""


def write(folder, case, rows):
    model, files = CASES[case]
    (folder / "config.yaml").write_text(f"models: {{m: {model}}}")
    size = rows // len(files)
    draws = "hash(i) / 2 ^ 64 AS x, hash(i::TEXT) / 2 ^ 64 AS noise"
    source = f"SELECT i, i * {MONTH / size}::DOUBLE AS t, {draws} FROM range({size}) r(i)"
    for name, columns in files.items():
        form = name.partition(".")[2].removeprefix("nd")
        duckdb.sql(f"COPY (SELECT {columns} FROM ({source})) TO '{folder / name}' (FORMAT {form})")
    return [folder / name for name in files]


def timed(*arguments):
    """What it printed, its CPU seconds and its peak memory in MB."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
    *output, usage = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout.splitlines()
    user, system, peak = map(float, usage.split())
    return json.loads("".join(output)), user + system, peak / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--case", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--no-peer", action="store_true", help="it needs gigabytes of memory")
    arguments = parser.parse_args()
    for case in arguments.case:
        with tempfile.TemporaryDirectory() as folder:
            paths = write(Path(folder), case, arguments.rows)
            result, cpu, memory = timed("-m", "monitor", "replay", f"{folder}/config.yaml", *paths, "--json")
            assert result["m"]["metrics"]["all"]["samples"] == arguments.rows // len(paths)
            line = f"{case:17} {cpu:6.2f} CPU-s {arguments.rows / cpu:>10,.0f} rows/CPU-s {memory:4.0f} MB"
            if not arguments.no_peer:
                values, peer_cpu, peer_memory = timed("-c", PEER, *paths)
                gap = max(abs(result["m"]["metrics"]["all"][name] / value - 1) for name, value in values.items())
                line += (
                    f"  of the peer's: {peer_cpu / cpu:.2f}x speed, {memory / peer_memory:.2f}x memory, {gap:.0e} off"
                )
            print(line, flush=True)


if __name__ == "__main__":
    main()

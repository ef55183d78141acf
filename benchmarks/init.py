"""How often `model-monitor init` is right on tables from fitted models, and how long it takes on large files.

python -m benchmarks.init [--first-seed 200000] [--tables 600] [--rows 1000000]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import duckdb

from tests.support.fitted import judge

ROWS = """
    SELECT 'r' || i AS id, make_timestamp(1700000000000000 + i * 2000000) AS ts, ['eu', 'us'][1 + i % 2] AS region,
        hash(i, 1) % 1000 / 1000 AS a, hash(i, 2) % 1000 / 1000 AS b, hash(i, 3) % 1000 / 1000 AS c,
        round((a + b + c) / 3, 4) AS score, (random() < score)::INT AS label
    FROM range({}) numbers(i)
"""
FILES = {
    "CSV": {"all.csv": "*"},
    "Parquet": {"all.parquet": "*"},
    "Two CSV files": {"made.csv": "* EXCLUDE label", "seen.csv": "id, label"},
}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("--tables", type=int, default=600)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.tables)
        for verdict, count in Counter(judge(seed, Path(folder))[0] for seed in seeds).most_common():
            print(f"{verdict:14} {count:4} {count / len(seeds):6.1%}", flush=True)
        duckdb.sql(f"CREATE TABLE events AS {ROWS.format(arguments.rows)}")
        for case, files in FILES.items():
            for name, columns in files.items():
                duckdb.sql(f"COPY (SELECT {columns} FROM events) TO '{folder}/{name}'")
            before = cpu_seconds()
            subprocess.run(
                [sys.executable, "-m", "monitor", "init", *files], cwd=folder, check=True, capture_output=True
            )
            print(f"{case:14} {cpu_seconds() - before:4.1f} CPU-seconds", flush=True)


if __name__ == "__main__":
    main()

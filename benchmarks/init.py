"""How often `model-monitor init` is right on tables from fitted models.

python -m benchmarks.init [--first-seed 200000] [--tables 600]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.fitted import judge


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("--tables", type=int, default=600)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.tables)
        for verdict, count in Counter(judge(seed, Path(folder))[0] for seed in seeds).most_common():
            print(f"{verdict:14} {count:4} {count / len(seeds):6.1%}", flush=True)


if __name__ == "__main__":
    main()

"""Prints the tables of docs/performance.md. It takes about 45 minutes, 12 GB of disk, and root for the full disk."""

import faults
import ingest
import scale

if __name__ == "__main__":
    for cases in [ingest.main], scale.CASES, faults.CASES:
        print("\n| Case | Result |\n|---|---|")
        for case in cases:
            case()

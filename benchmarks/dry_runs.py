"""A default `dry-run` of each study of everything.py, as a whole process.

    python benchmarks/dry_runs.py [WORD ...]

Words such as `density` keep only the studies that they name.
"""

import json
import sys
import tempfile

from everything import STUDIES, write_files
from timing import run

if __name__ == "__main__":
    print("| Study | People | CPU time | Peak |\n|---|---|---|---|")
    for name, study in STUDIES.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as folder:
                write_files(study, folder)
                command = "-m tellapart dry-run 1.toml --seed 1 --json"
                seconds, peak, printed = run(*command.split(), folder=folder)
            people = json.loads(printed)["people"]
            print(f"| {name} | {people} | {seconds:.0f} s | {peak:.0f} MiB |", flush=True)

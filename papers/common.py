"""What the scripts share: choosing parts to run, printing tables and saving figures."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

FIGURES = Path(__file__).parent / "figures"
SEED = 1
FRESH_SEED = 2
"""Rival designs are scored on this seed, which no search has seen."""


def run(description, *parts):
    """Run the functions named on the command line, or all of them."""
    known = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(known)}; all if left out")
    names = parser.parse_args().parts or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no part is called {unknown[0]}; choose from {', '.join(known)}")
    for name in names:
        print(f"\n## {name}", flush=True)
        known[name]()


def print_table(header, rows):
    """As Markdown, ready for the docs."""
    print()
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def listed(values, form=".3g"):
    return ", ".join(format(value, form) for value in values)


def panels(rows, columns, width=4.2, height=3.3, **options):
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def save(figure, name):
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"{name}.png", dpi=90)

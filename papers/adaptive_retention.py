"""The adaptive retention study of Cavagnaro, Myung, Pitt and Kujala (2010).

Ten stages of ten trials, from a participant who forgets by a power law.
Run: python papers/adaptive_retention.py [people]
"""

import sys
from importlib.resources import files

import tellapart as ta

TRUTH = {"power": {"a": 0.9025, "b": 0.4861}}
FIXED = {"lag": [0, 1, 2, 4, 7, 12, 21, 35, 59, 99], "trials": 1}


def main(people=2000):
    study = ta.load_study(files("tellapart") / "examples" / "adaptive-retention.toml")
    run = ta.dry_run(study, steps=10, people=people, truth=TRUTH, fixed=FIXED, seed=1)
    print(f"The first lag is {ta.Session(study).ask()['lag']:g}.\n")
    print("| Design | Median first stage with P(power) > 0.95 | Mean P(power) at the end |")
    print("|---|---|---|")
    for name, course in run.strategies.items():
        stage = "over 10" if course.median_steps is None else f"{course.median_steps:g}"
        print(
            f"| {name} | {stage} | {course.probability[-1]:.3f} ± {course.probability_se[-1]:.3f} |"
        )
    return run


if __name__ == "__main__":
    from common import save

    save(ta.plots.dry_run(main(*map(int, sys.argv[1:]))), "adaptive-retention")

"""Two published optimal designs from outside psychology."""

import numpy as np
from common import FRESH_SEED, SEED, listed, panels, print_table, run, save

import tellapart as ta

T_OPTIMAL = {"x": [-1, -0.669, 0.144, 0.957], "trials": [253, 428, 247, 72]}
ACEBAYES = [
    *(0.185, 0.439, 0.692, 0.942, 1.216, 4.513, 4.764, 5.015),
    *(5.890, 12.769, 20.566, 22.067, 23.248, 23.498, 23.949),
]
TYPICAL = {"ke": 0.1, "ka": 1, "volume": 20}


def two_exponentials(x):
    return 4.5 - 1.5 * np.exp(x) - 2 * np.exp(-x)


def quadratic(x, a, b, c):
    return a + b * x + c * x**2


def concentration(time, ke, ka, volume):
    mean = 400 / volume * ka / (ka - ke) * (np.exp(-ke * time) - np.exp(-ka * time))
    return mean, np.sqrt(0.1 + 0.01 * mean**2)


def t_optimal():
    """Atkinson and Fedorov (1975). The search chooses how many points to use."""
    coefficients = dict.fromkeys("abc", "uniform(-10, 10)")
    study = ta.make_study(
        task={"kind": "trials", "response": "normal", "sd": 0.001, "budget": 1000},
        design={"x": {"min": -1, "max": 1}},
        models={
            "truth": {"use": two_exponentials, "probability": 1},
            "rival": {"use": quadratic, "probability": 0, "priors": coefficients},
        },
    )
    ours = ta.design(study, utility="sse", seed=SEED).design
    rows = []
    for name, design in {"published": T_OPTIMAL, "ours": ours}.items():
        score = ta.evaluate(study, design, utility="sse", seed=FRESH_SEED)
        rows.append([name, listed(design["x"], ".3f"), listed(design["trials"]), score])
    print_table(["Design", "Points", "Trials", "sse"], rows)
    # By the equivalence theorem, a T-optimal design's points are the residual's highest peaks.
    fit = np.polyfit(ours["x"], two_exponentials(ours["x"]), 2, w=np.sqrt(ours["trials"]))
    x, (figure, ax) = np.linspace(-1, 1, 401), panels(1, 1, width=6.5)
    squared = (two_exponentials(x) - np.polyval(fit, x)) ** 2
    ax.plot(x, squared, "k")
    ax.plot(ours["x"], np.interp(ours["x"], x, squared), "o", label="our points")
    ax.vlines(T_OPTIMAL["x"], 0, squared.max(), "C1", ":", label="published points")
    ax.set(xlabel="x", ylabel="the best quadratic's error²")
    figure.legend(loc="outside upper center", ncols=2)
    save(figure, "t-optimal")


def drug():
    """Ryan et al. (2014): when to take 15 blood samples."""
    priors = {name: f"lognormal({np.log(value)}, {0.05**0.5})" for name, value in TYPICAL.items()}
    study = ta.make_study(
        task={"kind": "trials", "response": "normal", "points": 15},
        design={"time": {"min": 0, "max": 24, "gap": 0.25}},
        models={"compartments": {"use": concentration, "priors": priors}},
    )
    ours = ta.design(study, seed=SEED).design["time"]
    designs = {"even": np.linspace(1.6, 24, 15), "acebayes": ACEBAYES, "ours": ours}
    rows, (figure, (top, bottom)) = [], panels(2, 1, 7, 2, sharex=True, height_ratios=[2, 1])
    for name, times in designs.items():
        score = ta.evaluate(study, {"time": times}, se=0.003, seed=FRESH_SEED)
        rows.append([name, listed(times, ".2f"), score])
        bottom.plot(times, [name] * len(times), "|", markersize=12, markeredgewidth=2)
    print_table(["Design", "Hours", "Information about the parameters"], rows)
    hours = np.linspace(0, 24, 241)
    top.plot(hours, concentration(hours, **TYPICAL)[0], "k")
    top.set(ylabel="typical concentration")
    bottom.set(xlabel="hours", ylim=(2.5, -0.5))
    save(figure, "drug-times")


if __name__ == "__main__":
    run(__doc__, t_optimal, drug)

"""ADOpy on the adaptive workloads. Run it with the Python that has ADOpy."""

import numpy as np
from adaptive_workloads import designs, measure
from adopy import Engine
from adopy.tasks import dd, psi


def start(workload, size):
    grid = designs(workload, size)
    if workload == "discounting":
        names = {"sooner": "r_ss", "later_delay": "t_ll"}
        model, fixed = dd.ModelHyp(), {"t_ss": [0], "r_ll": [800]}
        nodes = {"k": np.logspace(-5, 0, 50), "tau": np.linspace(0.5, 5, 10)}
    else:
        model, fixed, names = psi.ModelWeibull(), {}, {"stimulus": "stimulus"}
        nodes = {"threshold": np.linspace(-20, 46, 200), "slope": np.linspace(0, 10, 200)}
        nodes |= {"guess_rate": [0.5], "lapse_rate": [0.04]}
    grid = fixed | {names[name]: values for name, values in grid.items()}
    engine = Engine(model.task, model, grid, nodes, {"choice": [0, 1]})

    def trial(answer):
        design = engine.get_design()
        engine.update(design, answer(**{ours: design[its] for ours, its in names.items()}))

    def estimate():
        mean = engine.post_mean
        return np.log10(mean["k"]) if workload == "discounting" else mean["threshold"]

    return trial, estimate


measure(start)

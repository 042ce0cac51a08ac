"""tellapart on the adaptive workloads, measured just as its peers are."""

import sys
import tempfile
import uuid
from functools import cache

import numpy as np
from adaptive_workloads import designs, measure

import tellapart as ta
from tellapart.adaptive.session import Session

MODELS = {
    "discounting": {"hyperbolic_discounting": {"tau": "uniform(0.5, 5)", "lapse": 0}},
    "psychometric": {
        "weibull": {"threshold": "uniform(-20, 46)", "slope": "uniform(0, 10)", "lapse": 0.04}
    },
    "retention": {
        "power": {"a": "beta(2, 1)", "b": "beta(1, 4)"},
        "exponential": {"a": "beta(2, 1)", "b": "beta(1, 80)"},
    },
}


@cache
def study(workload, size):
    design = {name: values.tolist() for name, values in designs(workload, size).items()}
    design |= {"sooner_delay": [0], "later": [800]} if workload == "discounting" else {}
    task = {"kind": "trials", "response": "binomial", "trials": 10 if "lag" in design else 1}
    models = {name: {"priors": priors} for name, priors in MODELS[workload].items()}
    return ta.make_study(task=task, design=design, models=models)


def start(workload, size):
    store = f"{folder}/lab.sqlite" if "--store" in sys.argv else None
    session = Session(study(workload, size), store, uuid.uuid4().hex, seed=1)

    def trial(answer):
        design = session.ask()
        session.tell(design, answer(**design))

    def estimate():
        if workload == "retention":
            return session.model_probabilities["power"]
        (found,) = session.parameters.values()
        return np.log10(found["k"]["mean"]) if "k" in found else found["threshold"]["mean"]

    return trial, estimate


with tempfile.TemporaryDirectory() as folder:
    measure(start)

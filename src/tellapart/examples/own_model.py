"""A model is a function that gives the mean response. Its arguments are matched by name."""

import numpy as np


def stretched(lag, a, b):
    return a * np.exp(-b * np.sqrt(lag))

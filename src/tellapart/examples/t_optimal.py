"""The two regression models of Atkinson and Fedorov (1975)."""

import numpy as np


def truth(x):
    return 4.5 - 1.5 * np.exp(x) - 2 * np.exp(-x)


def quadratic(x, a, b, c):
    return a + b * x + c * x**2

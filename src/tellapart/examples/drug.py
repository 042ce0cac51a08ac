"""A one-compartment model of a dose of 400, whose noise grows with the concentration."""

import numpy as np


def concentration(time, elimination, absorption, volume):
    rise_and_fall = np.exp(-elimination * time) - np.exp(-absorption * time)
    mean = 400 / volume * absorption / (absorption - elimination) * rise_and_fall
    return mean, np.sqrt(0.1 + 0.01 * mean**2)

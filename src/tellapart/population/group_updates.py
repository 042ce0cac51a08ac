"""One model's group distribution, updated given its members' normal scores.

The members come as a Gram matrix: the sums of products of their terms (a constant, then groups and
covariates) and of their residuals about the group's mean. The covariance is held as its Cholesky
factor, the `root`. Every move is along the root's columns, on which the residuals are independent,
so strong correlations do not slow the chain.
"""

import math

import numpy as np
from numba import njit

from tellapart.core.arrays import Array
from tellapart.core.compiling import compiled

MEAN_SD = 1.0
"""The hyperprior of each mean is normal about 0, with this sd."""
EFFECT_SD = 1.0
"""Likewise of each effect, in the unit that `_log_effect_unit` gives."""
LOG_SD_MEAN = math.log(0.7)
LOG_SD_SD = 0.6
"""A log standard deviation's hyperprior is normal, with this mean and sd."""
PARTIAL_SD = 0.55
"""Each partial correlation, in a C-vine, is the tanh of a normal variable with this sd."""

_FEW_EFFECTS = 2
"""So many on a score have the group's own sd as their hyperprior's unit."""
_OVERRELAXATION = -0.8
"""The correlation of a draw with the last, which speeds a random walk (Adler 1981)."""
_PRIOR_MEMBERS = 2.0
"""Proposals count the hyperprior as so many members, who agree with the group as it is."""

Group = tuple[Array, Array]
"""Its coefficients [terms, scores], which are the means and then the effects, and its root."""

# These functions allocate nothing, and counting references to arrays would double their time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}
entry = compiled(nogil=True, **_OPTIONS)
"""For a function that Python calls."""
kernel = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
"""For one that only compiled code calls, which then compiles in half the time. Inlining spares
copying its arguments, which are dozens of arrays."""


@kernel
def invert(root: Array, size: int, inverse: Array) -> float:
    """Fill `inverse` with the root's, and return the root's log determinant."""
    determinant = 1.0
    for j in range(size):
        determinant *= root[j, j]
        inverse[j, j] = 1 / root[j, j]
        for k in range(j):
            total = 0.0
            for between in range(k, j):
                total += root[j, between] * inverse[between, k]
            inverse[j, k] = -total * inverse[j, j]
    return math.log(determinant)


@kernel
def update_group(
    gram: Array, group: Group, size: int, work: Array, rng: np.random.Generator
) -> None:
    """Draw the coefficients and the root, in place. `work` is room for two small matrices."""
    terms = len(group[0])
    members = gram[0, 0]
    _whiten(gram, group[1], terms, size, work[0])
    _update_coefficients(gram, group, size, work[0, 0], rng)
    scatter = gram[terms:, terms:]
    # A row's moves change only later rows of the scatter, so the last goes first.
    for j in range(size - 1, -1, -1):
        prior = _log_hyperprior(group, j, size)
        prior, squares = _update_slopes(scatter, group, j, size, prior, work, rng)
        _update_scale(squares, members, group, j, size, prior, work[0], rng)


@kernel
def _whiten(gram: Array, root: Array, terms: int, size: int, inverse: Array) -> None:
    """Express the Gram matrix's residuals along the root's columns."""
    invert(root, size, inverse)
    for _ in range(2):  # Its rows, and then those of its transpose.
        for j in range(size - 1, -1, -1):
            for other in range(terms + size):
                total = 0.0
                for k in range(j + 1):
                    total += inverse[j, k] * gram[terms + k, other]
                gram[terms + j, other] = total
        for j in range(terms + size):
            for k in range(j):
                gram[j, k], gram[k, j] = gram[k, j], gram[j, k]


@kernel
def _update_coefficients(
    gram: Array, group: Group, size: int, variances: Array, rng: np.random.Generator
) -> None:
    """Each term's along each column in turn, from its normal conditional."""
    coefficients, root = group
    terms = len(coefficients)
    for j in range(size):
        variances[j] = 0
        for k in range(j + 1):
            variances[j] += root[j, k] ** 2
        if terms > 1:
            variances[j] = math.exp(2 * _log_effect_unit(math.log(variances[j]) / 2, terms - 1))
    for term in range(terms):
        for k in range(size):
            curvature = gram[term, term]
            slope = gram[term, terms + k]
            for j in range(k, size):
                prior_variance = MEAN_SD**2 if term == 0 else EFFECT_SD**2 * variances[j]
                curvature += root[j, k] ** 2 / prior_variance
                slope -= root[j, k] * coefficients[term, j] / prior_variance
            noise = rng.standard_normal() * math.sqrt((1 - _OVERRELAXATION**2) / curvature)
            change = (1 - _OVERRELAXATION) * slope / curvature + noise
            for j in range(k, size):
                coefficients[term, j] += change * root[j, k]
            # The residuals move with the mean.
            for other in range(terms + size):
                gram[terms + k, other] -= change * gram[term, other]
            for other in range(terms + size):
                gram[other, terms + k] -= change * gram[other, term]


@kernel
def _update_slopes(
    scatter: Array,
    group: Group,
    j: int,
    size: int,
    prior: float,
    work: Array,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """A Metropolis-Hastings step for the regression of residual j on the earlier ones.

    Returns the log hyperprior, and the residual's sum of squares, as they then are.
    """
    if j == 0:
        return prior, scatter[0, 0]
    coefficients, root = group
    slopes = work[1, 0]
    log_ratio = 0.0
    for k in range(j):
        pull, sd = _slope_proposal(scatter[k, k], j)
        noise = rng.standard_normal()
        slopes[k] = pull * scatter[j, k] + sd * noise
        log_ratio += noise**2 / 2
    squares = scatter[j, j]
    for k in range(j):
        product = scatter[j, k]
        for other in range(j):
            product -= slopes[other] * scatter[other, k]
        squares -= slopes[k] * (scatter[j, k] + product)
        pull, sd = _slope_proposal(scatter[k, k], j)
        log_ratio -= ((slopes[k] + pull * product) / sd) ** 2 / 2
    tried = work[0]
    _copy_rows(root, j, size, tried)
    for row in range(j, size):
        for k in range(j):
            tried[row, k] += slopes[k] * root[row, j]
    tried_prior = _log_hyperprior((coefficients, tried), j, size)
    log_ratio += tried_prior - prior - (squares - scatter[j, j]) / 2
    if log_ratio > -rng.standard_exponential():
        _copy_rows(tried, j, size, root)
        return tried_prior, squares
    return prior, scatter[j, j]


@kernel
def _slope_proposal(squares: float, slopes: int) -> tuple[float, float]:
    """A slope's mean for each unit of its sum of products, and its sd, by least squares.

    It overrelaxes only as far as the members outweigh the hyperprior.
    """
    variance = 1 / (squares + _PRIOR_MEMBERS * slopes)
    correlation = _OVERRELAXATION * squares * variance
    return (1 - correlation) * variance, math.sqrt((1 - correlation**2) * variance)


@kernel
def _update_scale(
    squares: float,
    members: float,
    group: Group,
    j: int,
    size: int,
    prior: float,
    tried: Array,
    rng: np.random.Generator,
) -> None:
    """A Metropolis-Hastings step for column j's length, proposing its precision from a gamma."""
    coefficients, root = group
    shape = (members + _PRIOR_MEMBERS) / 2
    rate = (squares + _PRIOR_MEMBERS) / 2
    precision = rng.standard_gamma(shape) / rate
    rate_back = (squares * precision + _PRIOR_MEMBERS) / 2
    log_precision = math.log(precision)
    _copy_rows(root, j, size, tried)
    for row in range(j, size):
        tried[row, j] /= math.sqrt(precision)
    log_ratio = _log_hyperprior((coefficients, tried), j, size) - prior
    log_ratio += members / 2 * log_precision - squares * (precision - 1) / 2
    log_ratio -= (size - j) / 2 * log_precision  # The Jacobian of stretching so many entries.
    log_ratio += shape * (math.log(rate_back / rate) - 2 * log_precision)
    log_ratio += rate * precision - rate_back / precision
    if log_ratio > -rng.standard_exponential():
        _copy_rows(tried, j, size, root)


@kernel
def _log_hyperprior(group: Group, first: int, size: int) -> float:
    """The density of the root's rows from the `first` on, and of the effects on those scores.

    A row's length is an sd. An entry, over the length of the row from there on, is a C-vine's
    partial correlation (Lewandowski et al. 2009). The Jacobian is the product of those lengths.
    Terms from the columns after the `first` are left out, since no move of that row changes them.
    """
    coefficients, root = group
    effects = len(coefficients) - 1
    total = 0.0
    jacobian = 1.0
    for j in range(first, size):
        moved = min(j, first + 1)
        squares = 0.0
        for k in range(moved, j + 1):
            squares += root[j, k] ** 2
        length = math.sqrt(squares)
        jacobian *= length
        for k in range(moved - 1, -1, -1):
            squares += root[j, k] ** 2
            longer = math.sqrt(squares)
            fisher_z = math.log((longer + abs(root[j, k])) / length)
            total -= (fisher_z / PARTIAL_SD) ** 2 / 2
            length = longer
            jacobian *= length
        log_sd = math.log(length)
        total -= ((log_sd - LOG_SD_MEAN) / LOG_SD_SD) ** 2 / 2
        if effects:
            log_unit = _log_effect_unit(log_sd, effects)
            unit = EFFECT_SD * math.exp(log_unit)
            for term in range(1, effects + 1):
                total -= log_unit + (coefficients[term, j] / unit) ** 2 / 2
    return total - math.log(jacobian)


@kernel
def _log_effect_unit(log_sd: float, effects: int) -> float:
    """The group's own sd, moved towards the hyperprior's median as the effects pass a few.

    In that unit each small effect would count as evidence that the sd is small, and a dozen would
    shrink it to a third of the truth. This way they never count for more than a few.
    """
    return LOG_SD_MEAN + min(_FEW_EFFECTS / effects, 1.0) * (log_sd - LOG_SD_MEAN)


@kernel
def _copy_rows(root: Array, first: int, size: int, target: Array) -> None:
    for j in range(first, size):
        for k in range(j + 1):
            target[j, k] = root[j, k]

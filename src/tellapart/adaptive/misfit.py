"""Whether a model could have produced a session's data: a posterior predictive check."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from tellapart.adaptive.posterior import Posterior, log_likelihood
from tellapart.adaptive.steps import Step, data_of
from tellapart.core.arrays import Array
from tellapart.models.model import Model
from tellapart.tasks.bandit.designs import with_rates
from tellapart.tasks.bandit.task import Bandit
from tellapart.tasks.task import Data, Task
from tellapart.tasks.trials.responses import Binomial, Responses
from tellapart.tasks.trials.task import Trials

_REPLICATES = 400


def fits(task: Task, model: Model, posterior: Posterior, steps: Sequence[Step]) -> bool:
    """False if the data are far less probable than every replicate from the posterior."""
    rng, (design, data) = np.random.default_rng(0), data_of(task, steps)
    if isinstance(task, Bandit):
        played = [step for step in steps if step.answered]
        rates = np.vstack([task.schedule(step.design).rates for step in played])
        design = with_rates(rates, np.array([len(step.answered) for step in played]))
    theta = posterior.draw(_REPLICATES, rng)
    copies = task.simulate(model, design, theta, _REPLICATES, rng)
    real, copied = (task.likelihoods([model], _as_counts(task, d))[0] for d in (data, copies))
    columns = {name: values[:, None] for name, values in theta.items()}
    shortfall = (copied.paired(columns) if theta else np.vstack([*copied.shared({})]))[:, 0]
    shortfall = shortfall - log_likelihood(real, theta)
    return not (shortfall.min() > 0 and shortfall.mean() > 3 * shortfall.std())


def _as_counts(task: Task, data: Data) -> Data:
    """With the likelihood of each point's total, which shows misfit that single trials hide."""
    if not isinstance(task, Trials):
        return data
    assert isinstance(data, Responses)
    totals, trials = np.broadcast_arrays(data.totals, data.trials)
    ways: Array = task.response.constant(totals.ravel(), trials.ravel()).reshape(totals.shape)
    if isinstance(task.response, Binomial):
        ways = -gammaln(totals + 1) - gammaln(trials - totals + 1)
    return replace(data, constant=ways.sum(axis=1))

"""questplus and bayesdesign on the adaptive workloads. Run it with the Python that has them."""

import numpy as np
from adaptive_workloads import designs, measure


def quest(size):
    from questplus import QuestPlus

    # Its Weibull has 10 ** (slope * x / 20) where the workload has exp(slope * x).
    slopes = np.linspace(0, 10, 200) * 20 / np.log(10)
    nodes = {"threshold": np.linspace(-20, 46, 200), "slope": slopes}
    engine = QuestPlus(
        stim_domain={"intensity": designs("psychometric", size)["stimulus"]},
        param_domain=nodes | {"lower_asymptote": [0.5], "lapse_rate": [0.04]},
        outcome_domain={"response": [1, 0]},
        func="weibull",
        stim_scale="dB",
    )

    def trial(answer):
        stimulus = engine.next_stim
        engine.update(stim=stimulus, outcome={"response": answer(stimulus["intensity"])})

    return trial, lambda: engine.param_estimate["threshold"]


def bayesdesign(size):
    import jax.numpy as jnp
    from bed.design import ExperimentDesigner
    from bed.grid import Grid
    from scipy.special import comb

    def likelihood(nodes, features, design):
        # The nodes are quantiles of the priors.
        b = 1 - (1 - nodes.v) ** jnp.where(nodes.power, 1 / 4, 1 / 80)
        p = jnp.sqrt(nodes.u) * jnp.exp(
            -b * jnp.where(nodes.power, jnp.log1p(design.lag), design.lag)
        )
        return (
            jnp.asarray(comb(10, range(11)))[features.y]
            * p**features.y
            * (1 - p) ** (10 - features.y)
        )

    middles, lags = (np.arange(50) + 0.5) / 50, designs("retention", size)
    nodes = Grid(power=[0, 1], u=middles, v=middles)
    grids = nodes, Grid(y=np.arange(11)), Grid(**lags)
    engine = ExperimentDesigner(*grids, likelihood, design_chunk_size=10)
    best = engine.calculateEIG(nodes.normalize(jnp.ones(nodes.shape)))

    def trial(answer):
        best.update(engine.update(lag=best["lag"], y=answer(best["lag"])))

    return trial, lambda: engine.prior[1].sum()


measure(lambda workload, size: quest(size) if workload == "psychometric" else bayesdesign(size))

"""Zhang and Lee (2010), "Optimal experimental design for a class of bandit problems"."""

from functools import cache
from itertools import product

import numpy as np
from common import FRESH_SEED, SEED, listed, panels, print_table, run, save
from scipy import stats
from table_2 import TRIALS, chain, log_factors

import tellapart as ta
from tellapart.search.diagnostics import r_hat

PRIORS = {
    "1, top left": {"gamma": (1, 1), "gamma_win": (1, 1), "gamma_lose": (1, 1)},
    "1, top right": {"gamma": (5, 1), "gamma_win": (4, 2), "gamma_lose": (5, 1)},
    "1, bottom left": {"gamma": (5, 1), "gamma_win": (5, 1), "gamma_lose": (4, 2)},
    "1, bottom right": {"gamma": (5, 1), "gamma_win": (1, 1), "gamma_lose": (1, 1)},
    "4, left": {"gamma": (18.9, 7.8), "gamma_win": (2.9, 0.7), "gamma_lose": (2.3, 1.8)},
    "4, right": {"gamma": (18.9, 7.8), "epsilon": (5.8, 11.3)},
}
"""The Beta priors behind each panel."""
FIGURE_1, FIGURE_4 = list(PRIORS)[:4], list(PRIORS)[4:]
RUNS, PARTICIPANTS = 100, 10


def bandit(panel, problems=1):
    priors = {name: f"beta{ab}" for name, ab in PRIORS[panel].items()}
    wsls = {"gamma": priors.pop("gamma")}
    rival = "epsilon_greedy" if "epsilon" in priors else "extended_wsls"
    return ta.make_study(
        task={"kind": "bandit", "arms": 2, "trials": TRIALS, "problems": problems},
        models={"wsls": {"priors": wsls}, rival: {"priors": priors}},
    )


def betas(panel):
    return np.array(list(PRIORS[panel].values()), dtype=float)


@cache
def sampled(panel, problems=1):
    return ta.design(bandit(panel, problems), search="mcmc", seed=SEED)


def rates_of(designs):
    return np.array([(design["rate_1"][0], design["rate_2"][0]) for design in designs])


def published_chains(panel, **options):
    """[steps, chains, arms], with the paper's numbers of chains and steps."""
    chains, steps, burn_in = (3, 5000, 500) if panel in FIGURE_1 else (1, 20_000, 1000)
    streams = np.random.default_rng(SEED).spawn(chains)
    return np.stack([chain(betas(panel), steps, burn_in, rng, **options) for rng in streams], 1)


def mean_of(draws):
    return ta.Estimate(np.mean(draws), stats.sem(draws), "simulation")


def moments(rates):
    """Mean, standard deviation and correlation, with the arms in either order."""
    both = np.vstack([rates, rates[:, ::-1]])
    return [f"{x:.2f}" for x in (both.mean(), both.std(), np.corrcoef(both.T)[0, 1])]


def scatter(ax, rates, title, color):
    """Up to 1,000 designs, with a histogram of each rate along its axis."""
    ax.plot(*rates[:: -(-len(rates) // 1000)].T, ".", color=color, markersize=3, markeredgewidth=0)
    for values, orientation in zip(rates.T, ("vertical", "horizontal"), strict=True):
        counts, edges = np.histogram(values, 20, (0, 1))
        options = {"fill": True, "color": "grey", "clip_on": False, "orientation": orientation}
        ax.stairs(1 + 0.1 * counts / counts.max(), edges, baseline=1, **options)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="rate 1", ylabel="rate 2", aspect=1)
    ax.set_xticks([0, 0.5, 1])
    ax.set_yticks([0, 0.5, 1])
    ax.set_title(title, y=1.12, fontsize="medium")


def good_designs(names, file):
    """The library's samples above those of Table 2."""
    rows, (figure, axes) = [], panels(2, len(names), 3, 3.3)
    for panel, (top, bottom) in zip(names, axes.T, strict=True):
        found, chains = sampled(panel), published_chains(panel)
        ours, theirs = rates_of(found.samples), chains.reshape(-1, 2)
        scatter(top, ours, f"Figure {panel}: mcmc", "C0")
        scatter(bottom, theirs, f"Figure {panel}: Table 2", "C1")
        rows.append([panel, "mcmc", *moments(ours), f"{found.diagnostics['r_hat']:.3f}"])
        rows.append([panel, "Table 2", *moments(theirs), f"{r_hat(np.sort(chains)):.3f}"])
    print_table(["Figure", "Sampler", "Mean rate", "SD", "Correlation", "R-hat"], rows)
    save(figure, file)


def figure_1():
    good_designs(FIGURE_1, "bandit-figure-1")


def figure_3():
    x, (figure, ax) = np.linspace(0, 0.999, 500), panels(1, 1, width=6.5)
    for name, (a, b) in (PRIORS["4, left"] | PRIORS["4, right"]).items():
        ax.plot(x, stats.beta.pdf(x, a, b), label=f"{name}: Beta({a}, {b})")
    ax.set(xlabel="probability", ylabel="density", xlim=(0, 1), ylim=(0, 7))
    ax.legend(loc="upper left", ncols=2, fontsize="small")
    save(figure, "bandit-figure-3")


def figure_4():
    good_designs(FIGURE_4, "bandit-figure-4")


def experiments(panel, problems, truth):
    """For each way to choose the problems, every run's log Bayes factor for the true model."""
    study, rng = bandit(panel, problems), np.random.default_rng(SEED)
    drawn = rng.choice(rates_of(sampled(panel).samples), (RUNS, problems))
    designs = {
        "Beta(2, 2)": ["environment=2,2"] * RUNS,
        "from Figure 4": [{"rate_1": rates[:, 0], "rate_2": rates[:, 1]} for rates in drawn],
        "mcmc's session": [sampled(panel, problems).session] * RUNS,
    }

    def experiment(design):
        data = ta.simulate(study, design, truth, PARTICIPANTS, seed=int(rng.integers(2**31)))
        return ta.compare(study, data, seed=SEED).log_bayes_factor[truth]

    return {name: [experiment(design) for design in runs] for name, runs in designs.items()}


def figure_5():
    sizes, rows, (figure, axes) = [1, 4, 10, 20], [], panels(2, 2, sharex=True)
    for (row, panel), column in product(enumerate(FIGURE_4), range(2)):
        names, ax = bandit(panel).names, axes[row, column]
        found = [experiments(panel, problems, names[column]) for problems in sizes]
        for design in found[0]:
            runs = np.array([each[design] for each in found])
            ax.plot(sizes, runs.mean(axis=1), ".-", label=design)
            ax.fill_between(sizes, runs.min(axis=1), runs.max(axis=1), alpha=0.12)
        ax.hlines([2, 6], 1, 20, "grey", "dashed", linewidth=0.8)
        ax.set(title=f"{names[column]} true, against {names[1 - column]}", xticks=sizes)
        for size, each in zip(sizes[1::2], found[1::2], strict=True):
            cells = [f"{np.mean(runs):.1f} ± {stats.sem(runs):.1f}" for runs in each.values()]
            rows.append([names[column], names[1 - column], size, *cells])
    axes[0, 0].legend(loc="upper left", fontsize="small")
    figure.supxlabel("problems", fontsize="medium")
    figure.supylabel(f"log Bayes factor from {PARTICIPANTS} participants", fontsize="medium")
    print_table(["True model", "Rival", "Problems", *found[0]], rows)
    save(figure, "bandit-figure-5")


def table_2():
    """What the sign and the fresh draw each do, under the empirical priors."""
    variants = {"as printed": {"sign": -1}, "sign mended": {}, "no fresh draw": {"redraws": False}}
    rows, (figure, axes) = [], panels(2, 3, 3.2, 3.3)
    for panel, line in zip(FIGURE_4, axes, strict=True):
        rng = np.random.default_rng(FRESH_SEED)
        for (name, options), ax in zip(variants.items(), line, strict=True):
            rates = published_chains(panel, **options)[:, 0]
            scatter(ax, rates, f"Figure {panel}: {name}", "C1")
            moved = np.diff(rates[:, 0]).astype(bool).mean()
            scores = [log_factors(x, betas(panel), 100, rng).mean() for x in rates[::20]]
            # Neighbours in a chain are alike, so the error comes from the means of ten stretches.
            rows.append(
                [panel, name, f"{moved:.2%}", mean_of(np.reshape(scores, (10, -1)).mean(1))]
            )
    print_table(["Figure", "Chain", "Moves accepted", "Its designs' mean log Bayes factor"], rows)
    save(figure, "bandit-table-2")


def agreement():
    """Table 2's own simulator against the library's enumeration, at rates 0.2 and 0.7."""
    rows, rates, rng = [], np.array([0.2, 0.7]), np.random.default_rng(SEED)
    for panel in PRIORS:
        draws = log_factors(rates, betas(panel), 200_000, rng).mean(axis=1)
        exact = ta.evaluate(bandit(panel), {"rates": rates}, utility="log_bayes_factor", seed=SEED)
        rows.append([panel, mean_of(draws), exact])
    print_table(["Figure", "Simulated log Bayes factor", "Exact"], rows)


def optima():
    """The best single problem under three utilities, and what the choice costs in a session."""
    utilities, rows = ["bayes_factor", "log_bayes_factor", "information"], []
    for panel in PRIORS:
        best = [ta.design(bandit(panel), utility=name, seed=SEED).design for name in utilities]
        rows.append([panel, *(listed(rates, ".2f") for rates in rates_of(best))])
    print_table(["Figure", *utilities], rows)
    study, designs = bandit("4, left", 20), ["rates=0,0", "rates=0,1", "rates=0.5,0.5"]
    rows = [[x, ta.evaluate(study, x, utility="recovery", se=0.001, seed=SEED)] for x in designs]
    print_table(["20 problems, priors of Figure 4, left", "Recovery"], rows)


if __name__ == "__main__":
    run(__doc__, figure_1, figure_3, figure_4, figure_5, table_2, agreement, optima)

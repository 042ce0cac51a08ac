"""A simulated study's verdict, from chains whose true doubt is known."""

import numpy as np
import pytest

from tellapart.planning import short_chains
from tellapart.planning.short_chains import Mixing, short_verdict

PEOPLE = 100


class Switching:
    """In place of the chains: the rival leads for a share `doubt` of the time, in long visits."""

    concentrations = np.array([1, np.inf])

    def __init__(self, study, _, rng):
        self.study, self.rng = study, rng
        self.rival_leads = False

    def keep_rungs(self, count):
        self.concentrations = self.concentrations[:count]

    def draw(self, count, _):
        self.study.sweeps += count
        leads = []
        for is_redrawn, chance in self.rng.random((count, 2)):
            if is_redrawn < 1 / self.study.visit:
                self.rival_leads = chance < self.study.doubt
            leads.append(self.rival_leads)
        counts = np.where(np.array(leads)[:, None], [5, 95], [95, 5])
        self.counts = counts[None, :, None].repeat(2, axis=2)
        return self


class Study:
    terms = np.ones((1, PEOPLE))
    sizes = np.array([2, 2])

    def __init__(self, doubt, visit):
        self.doubt, self.visit, self.sweeps = doubt, visit, 0


@pytest.fixture(autouse=True)
def switching(monkeypatch):
    monkeypatch.setattr(short_chains, "Chains", Switching)


def decisive(study, threshold=10, se=0.05, studies=400):
    mixing, rng = Mixing(), np.random.default_rng(0)
    verdicts = [short_verdict(study, threshold, se, mixing, rng) for _ in range(studies)]
    return np.mean([verdict == (0, True) for verdict in verdicts])


@pytest.mark.parametrize("threshold", [10, 30])
def test_a_slow_chain_does_not_favour_a_decisive_verdict_at_the_threshold(threshold):
    assert 0.2 < decisive(Study(1 / (1 + threshold), visit=12), threshold) < 0.5


def test_a_smaller_error_sharpens_the_verdict_on_both_sides():
    assert decisive(Study(0.16, visit=12), se=0.01, studies=100) < 0.15
    assert decisive(Study(0.04, visit=12), se=0.01, studies=100) > 0.8


def test_chains_are_long_only_where_they_mix_slowly():
    quick, slow, plain = Study(0.08, visit=1), Study(0.08, visit=20), Study(0, visit=20)
    assert decisive(plain, threshold=1000, studies=50) == 1
    decisive(quick, studies=50)
    decisive(slow, studies=50)
    assert 1.5 * plain.sweeps < quick.sweeps < slow.sweeps / 1.5

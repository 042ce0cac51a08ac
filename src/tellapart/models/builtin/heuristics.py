"""The three bandit models of Zhang and Lee (2010), Eq. 3 to 5."""

from tellapart.models.rule import AFTER_LOSS, AFTER_WIN, UNEQUAL_ARMS, Rule

_RULES = {
    "wsls": Rule({"gamma": (AFTER_WIN, AFTER_LOSS)}),
    "extended_wsls": Rule({"gamma_win": (AFTER_WIN,), "gamma_lose": (AFTER_LOSS,)}),
    "epsilon_greedy": Rule({"epsilon": (UNEQUAL_ARMS,)}),
}

MODELS = {
    name: (rule, dict.fromkeys(rule.parameters, "uniform(0, 1)")) for name, rule in _RULES.items()
}

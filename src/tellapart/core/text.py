"""Wording that tables and plots share."""


def printable(text: str) -> str:
    """Control characters are spelt out, so that a name cannot command a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def chance(value: float, se: float) -> str:
    return f"{value:.3f} ± {se:.3f}" if se >= 5e-4 else f"{value:.3f}"


def utility_label(utility: str, has_likelihoods: bool) -> str:
    return utility if has_likelihoods else f"lower bound on {utility}"

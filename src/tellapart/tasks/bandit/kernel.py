"""Compile a learner's likelihood, keep it on disk, and hold it to NumPy before trusting it."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from types import ModuleType

import numpy as np
from platformdirs import user_cache_dir

from tellapart.core.arrays import Array, Parameters, width
from tellapart.models.learner import Learner
from tellapart.tasks.bandit.histories import Histories, Schedule
from tellapart.tasks.bandit.kernel_source import kernel_source
from tellapart.tasks.bandit.lockstep import log_likelihood, select
from tellapart.tasks.bandit.tracing import trace

_SIGNATURE = (
    "void(int8[::1], int8[::1], int64[::1], int64[::1], float64[:, :, ::1], float64[:, ::1])"
)
_LOADING = threading.Lock()
_VERDICTS: dict[str, bool] = {}
"""Whether each source agreed with NumPy. Keyed by text, so it outlives a learner's pickling."""


class Kernel:
    """A learner's compiled likelihood for one number of arms. It does nothing until it is used."""

    def __init__(self, name: str, learner: Learner, arms: int) -> None:
        self.name, self.learner, self.arms = name, learner, arms
        self._source: str | None = None

    def __call__(self, histories: Histories, theta: Parameters) -> Array:
        """As `lockstep.log_likelihood`, but with NaN for whatever is left to NumPy."""
        source = self.source()
        if source and source not in _VERDICTS:
            self._verify(theta)
        if _VERDICTS.get(source):
            return self._run(histories, theta)
        return np.full((len(histories), width(theta)), np.nan)

    def source(self) -> str:
        """The kernel's text, which is empty if the learner cannot be traced."""
        if self._source is None:
            try:
                self._source = kernel_source(trace(self.learner, self.arms))
            except Exception:  # A user's code may fail on symbols in any way. NumPy judges it.
                self._source = ""
        return self._source

    def _run(self, histories: Histories, theta: Parameters) -> Array:
        with _LOADING:
            function = _load(self.source())
        out = np.empty((len(histories), width(theta)))
        values = [theta[name] for name in self.learner.parameters] or [np.zeros((1, out.shape[1]))]
        function(
            np.ascontiguousarray(histories.choices, np.int8),
            np.ascontiguousarray(histories.rewards, np.int8),
            np.ascontiguousarray(histories.problem_starts, np.int64),
            np.ascontiguousarray(histories.row_starts, np.int64),
            np.array(values, float, order="C"),
            out,
        )
        return out

    def _verify(self, theta: Parameters) -> None:
        spread = np.linspace(0, width(theta) - 1, 9).astype(int)
        few, histories = select(theta, [0], spread), _small_case(self.arms)
        fast = self._run(histories, few)
        # What the kernel leaves to NumPy needs no check, and may be a history that cannot arise.
        rows, columns = np.nonzero(np.isfinite(fast))
        if len(rows):
            pairs = {name: values[0, columns, None] for name, values in few.items()}
            slow = log_likelihood(self.name, self.learner, histories[rows], pairs)[:, 0]
            # As probabilities, since NumPy's own 1 - p is noise below about 1e-14.
            close = np.allclose(np.exp(fast[rows, columns]), np.exp(slow), rtol=1e-3, atol=1e-14)
            _VERDICTS[self.source()] = close


def _small_case(arms: int) -> Histories:
    lengths = np.array([7, 2])
    outcomes = np.random.default_rng(0).integers(2 * arms, size=(8 * arms, lengths.sum()))
    schedule = Schedule(np.zeros((2, arms)), np.zeros(2), lengths)
    return Histories.of(schedule, *np.divmod(outcomes.astype(np.int8), 2))


@cache
def _load(source: str) -> Callable[..., None]:
    from numba import njit

    # Numba's cache overlooks edits to functions inlined from other files, so they join the hash.
    inlined = files("tellapart.core").joinpath("vector_math.py").read_bytes()
    name = f"tellapart_kernel_{sha256(source.encode() + inlined).hexdigest()[:32]}"
    path = Path(user_cache_dir("tellapart")) / "kernels" / f"{name}.py"
    module = sys.modules[name] = ModuleType(name)
    # The file only gives Numba's cache a home. What runs is the text in hand.
    exec(compile(source, path, "exec"), vars(module))
    try:
        _write_once(path, source)
        return njit(_SIGNATURE, cache=True, **module.OPTIONS)(module.log_likelihood)
    except Exception:  # The cache is unwritable or damaged. Any other fault will be raised again.
        return njit(_SIGNATURE, **module.OPTIONS)(module.log_likelihood)


def _write_once(path: Path, text: str) -> None:
    """Write atomically, and never again: a new time stamp would void Numba's cache."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(text)
        os.replace(file.name, path)

"""A design's simulated utility, in chunks that workers share and that are never computed twice."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tellapart.core.arrays import Array
from tellapart.core.design import Design
from tellapart.core.randomness import Stream
from tellapart.core.workers import spread
from tellapart.scoring.scorer import Sample, Scorer, chunk_size

FIRST_ROWS = 128
"""Of the first chunk. Each later one doubles the rows so far, until chunks are of full size."""
_REMEMBERED_ROWS = 10_000
"""Later rows keep no evidence, and are not asked for again."""


@dataclass
class Draws:
    """Each row comes from the same data sets, whatever the level and the count."""

    scorer: Scorer
    design: Design
    stream: Stream
    _known: dict[tuple[int, range], Sample] = field(default_factory=dict)

    def chunks(self, count: int, done: int = 0) -> list[range]:
        """Of the rows from number `done` up to at least `count`. Each has a stream of its own."""
        size = chunk_size(self.scorer.analysis, self.design)
        found = []
        while done < count:
            found.append(range(done, done + min(size, max(done, FIRST_ROWS))))
            done = found[-1].stop
        return found

    def __call__(self, level: int, count: int, stage: str = "", done: int = 0) -> Sample:
        """The rows from number `done` up to at least `count`."""
        keys = [(level, rows) for rows in self.chunks(count, done)]
        new = [key for key in keys if key not in self._known]
        work = partial(_chunk, self.scorer, self.design, self.stream)
        found = self._known | dict(zip(new, spread(work, new, stage), strict=True))
        self._known |= {key: found[key] for key in new if key[1].start < _REMEMBERED_ROWS}
        values, log_evidence = zip(*(found[key] for key in keys), strict=True)
        return Sample(np.concatenate(values), np.concatenate(log_evidence, axis=2))

    def normal_scores(self, rows: range) -> Array:
        """Of the people in one chunk."""
        return self.scorer.analysis.normal_scores(len(rows), (*self.stream, rows.start))


def _chunk(scorer: Scorer, design: Design, stream: Stream, key: tuple[int, range]) -> Sample:
    level, rows = key
    found = scorer.sample_with_evidence(design, level, len(rows), (*stream, rows.start))
    kept = max(0, _REMEMBERED_ROWS - rows.start)
    return Sample(found.values, found.log_evidence[..., :kept].copy())

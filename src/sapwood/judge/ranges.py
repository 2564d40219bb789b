"""The precision and the recall to expect on the next file, each as a range."""

from typing import NamedTuple

from sapwood.base.arrays import Bools
from sapwood.engines.population import Sample
from sapwood.rules.measures import f_score, wilson_interval

_Z = 1.64  # for a 90% interval


class Score(NamedTuple):
    """What rules match among some rows, in rows of the whole table."""

    hits: float
    alarms: float
    anomalies: float

    @classmethod
    def of(cls, matched: Bools, sample: Sample, among: Bools | bool = True) -> "Score":
        odd, normal = (sample.weights * (side & among) for side in (sample.flags, ~sample.flags))
        return cls(float(odd[matched].sum()), float(normal[matched].sum()), float(odd.sum()))

    def f(self, beta: float) -> float:
        return f_score(*self, beta)

    @property
    def precision(self) -> float:
        return self.hits / (self.hits + self.alarms) if self.hits else 0.0

    @property
    def recall(self) -> float:
        return self.hits / self.anomalies if self.hits else 0.0


class Ranges(NamedTuple):
    precision: tuple[float, float]
    recall: tuple[float, float]

    @classmethod
    def of_chance(cls, score: Score, units: int) -> "Ranges":
        """Wilson's intervals, as if the score had only so many anomalies."""
        matched = (score.hits + score.alarms) * units / score.anomalies
        return cls(_interval(score.precision, matched), _interval(score.recall, units))

    def spanning(self, score: Score) -> "Ranges":
        figures = zip(self, (score.precision, score.recall), strict=True)
        return Ranges(*((min(low, figure), max(high, figure)) for (low, high), figure in figures))


def _interval(share: float, count: float) -> tuple[float, float]:
    low, high = wilson_interval(share * count, count, _Z) if count else (0.0, 0.0)
    return min(max(low, 0.0), share), max(min(high, 1.0), share)  # whatever the rounding

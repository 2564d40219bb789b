"""The precision and the recall to expect on the next file, each as a range."""

from typing import NamedTuple

from sapwood.rules.measures import wilson_interval

_Z = 1.64  # for a 90% interval


class Score(NamedTuple):
    """What rules match among some rows, in rows of the whole table."""

    hits: float
    alarms: float
    anomalies: float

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

    def down_to(self, score: Score) -> "Ranges":
        (precision_low, precision_high), (recall_low, recall_high) = self
        return Ranges(
            (min(precision_low, score.precision), precision_high),
            (min(recall_low, score.recall), recall_high),
        )

    def up_to(self, score: Score) -> "Ranges":
        (precision_low, precision_high), (recall_low, recall_high) = self
        return Ranges(
            (precision_low, max(precision_high, score.precision)),
            (recall_low, max(recall_high, score.recall)),
        )


def _interval(share: float, count: float) -> tuple[float, float]:
    low, high = wilson_interval(share * count, count, _Z) if count else (0.0, 0.0)
    return min(max(low, 0.0), share), max(min(high, 1.0), share)  # whatever the rounding

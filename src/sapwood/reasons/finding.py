"""What a search has found for one row, and the tools that both searches share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from sapwood.base.table import Table
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.boxes import BoxFinder
from sapwood.reasons.causes import Cause
from sapwood.reasons.drafts import AnomalyIndex, Drafter, ReasonDraft
from sapwood.reasons.evidence import Remark
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.reason import Effects
from sapwood.reasons.standing import Standing
from sapwood.reasons.subjects import Subjects
from sapwood.reasons.tuning import TUNING


@dataclass
class Finding:
    chance: float
    drafts: list[ReasonDraft] = field(default_factory=list)  # the reason and its alternatives
    equals: int | None = None  # an equal normal row's position
    cause: Cause | None = None  # a precise rule of the summary that it fits
    effects: Effects | None = None  # if a detector was asked
    remark: Remark = Remark.ORDINARY  # the evidence, if it has no rule


class Workbench:
    """For the rows of one table, whose boxes and rules recur."""

    def __init__(self, baseline: Baseline, table: Table, anomalies: AnomalyIndex | None) -> None:
        self.baseline, self.anomalies, self.counts = baseline, anomalies, BoxCounts(baseline.rows)
        self.subjects = Subjects(baseline, table, anomalies)
        self.boxes = BoxFinder(baseline, self.counts)
        self.drafter = Drafter(baseline, self.counts, table, anomalies)

    def single_conditions(self, standing: Standing, at: int, row: int) -> Iterator[ReasonDraft]:
        """The rules of one term that no normal row matches: new parts, and then lone values."""
        parts = self.subjects.new_parts[row].values()
        yield from map(self.drafter.of_part, parts)
        told, features = {part.pattern.names for part in parts}, self.baseline.features
        lone = standing.margins[at].nonzero()[0].tolist()
        sides = self.boxes.lone_sides(
            standing,
            at,
            [f for f in lone if features[f].names not in told],
            self.baseline.most_sides,
        )
        for side in islice(sides, TUNING.most_rules):
            yield self.drafter.of_box(row, [side])

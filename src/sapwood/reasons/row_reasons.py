"""The reasons for a study's rows, each worked out when it is first asked for."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from numbers import Integral

import numpy as np

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.options import as_names
from sapwood.base.running import stage
from sapwood.base.table import Table
from sapwood.engines.population import Rows
from sapwood.features.feature import Feature
from sapwood.prepare.anomalies import Anomalies
from sapwood.prepare.study import Study
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.causes import Causes
from sapwood.reasons.drafts import AnomalyIndex
from sapwood.reasons.importance import Inquiry
from sapwood.reasons.picked import PickedExtremes
from sapwood.reasons.reason import PlainReason
from sapwood.reasons.reasoner import Background, Reasoner
from sapwood.rules.condition import tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.search.codes import with_serial_codes


class RowReasons:
    def __init__(
        self, study: Study, anomalies: Anomalies, summary: Callable[[], Sequence[PlainRule]]
    ) -> None:
        self.study, self._anomalies, self._summary = study, anomalies, summary
        self._inquiry = Inquiry(study.detector)
        self._reasons: dict[int, PlainReason] = {}  # by place among the anomalies

    @property
    def asks_detector(self) -> bool:
        return self._inquiry.detector is not None

    @property
    def notes(self) -> list[Note]:
        """Those that have arisen so far from asking the detector."""
        return self._inquiry.notes

    @cached_property
    def reasoner(self) -> Reasoner:
        return self._reasoner_on(self._normal)

    @cached_property
    def _normal(self) -> Rows:
        return self.study.population.normal_rows()

    @cached_property
    def _features(self) -> list[Feature]:
        study, numeric = self.study, as_names(self.study.options["numeric"])
        features = with_serial_codes(study.features, study.population.sample(), numeric)
        # The terms of the summary's alternatives mostly repeat those of its rules.
        wanted = {*tested_columns(*(c for rule in self._summary() for c in rule.conditions))}
        wanted.update(study.detector.columns if study.detector else ())
        features = [f for f in features if not f.window or f.names[0] in wanted]
        return [*features, *study.schema.patterns]

    @cached_property
    def _anomaly_index(self) -> AnomalyIndex | None:
        known = self._anomalies.has_positions
        return self.reasoner.anomaly_index(self._anomalies.rows.table) if known else None

    @cached_property
    def _picked(self) -> PickedExtremes | None:
        detector, (normal, odd) = self.study.detector, self.study.population.totals
        if detector is None or not detector.picks_extremes:
            return None
        return PickedExtremes(self.reasoner.baseline, odd / (normal + odd))

    @cached_property
    def _causes(self) -> Causes:
        table = self._anomalies.rows.table if self._anomalies.has_positions else None
        return Causes(self._summary(), self._normal, table)

    def for_workers(self) -> Callable[[Table], list[PlainReason]]:
        """A function that explains anomalies in another process, to which it can be sent."""
        reasoner, causes = self.reasoner.single_threaded(), self._causes.to_send()
        return partial(_explained_by_worker, reasoner, causes, self._picked)

    def _reasoner_on(self, normal: Rows) -> Reasoner:
        study, detector = self.study, self.study.detector
        features = self._features or self.study.schema.dates
        most, more = study.options["max_conditions"], detector.columns if detector else ()
        with stage("Preparing the normal rows"):
            return Reasoner(Baseline(normal, features, most, study.run, more), study.run)

    def at(self, places: Sequence[int]) -> list[PlainReason]:
        if new := [place for place in places if place not in self._reasons]:
            rows, chosen = self._anomalies.rows, np.array(new)
            known = self._inquiry, self._anomaly_index, self._causes, self._picked
            background = Background(rows.positions[chosen], *known)
            found = self.reasoner.explain(rows.table.take(chosen), background)
            self._reasons.update(zip(new, found, strict=True))
        return [self._reasons[place] for place in places]

    def all(self) -> list[PlainReason]:
        return self.at(range(self._anomalies.rows.table.height))

    def why(self, position: int) -> PlainReason:
        rows = int(self.study.population.totals.sum())
        if not isinstance(position, Integral) or not 0 <= position < rows:
            raise InputError(
                f"There is no row {position!r}: rows are numbered from 0 to {rows - 1}."
            )
        if (place := self._anomalies.place_of(position)) is not None:
            return self.at([place])[0]
        normal = self._normal
        others = normal.members[normal.positions[normal.members] != position]
        if not len(others):
            raise InputError(
                f"Row {position} is the only normal row, so there is nothing to compare it with."
            )
        known = self._inquiry, self._anomaly_index, self._causes
        background = Background(np.array([position]), *known, flagged=False)
        reasoner = self._reasoner_on(normal._replace(members=others))
        return reasoner.explain(self.study.population.row_at(position), background)[0]

    def columns(self, places: Sequence[int] | None = None) -> dict[str, int]:
        reasons = self.all() if places is None else self.at(places)
        counts = Counter(name for reason in reasons for name in reason._source.columns)
        return dict(counts.most_common())

    def importance(self, places: Sequence[int] | None = None) -> dict[str, float]:
        """The mean of the rows' shares, largest first."""
        reasons, sums = self.all() if places is None else self.at(places), Counter[str]()
        for reason in reasons:
            sums.update(reason.importance)
        return {name: total / len(reasons) for name, total in sums.most_common()}


def _explained_by_worker(
    reasoner: Reasoner, causes: Causes, picked: PickedExtremes | None, table: Table
) -> list[PlainReason]:
    background = Background(np.arange(table.height), Inquiry(None), None, causes, picked)
    return reasoner.explain(table, background)

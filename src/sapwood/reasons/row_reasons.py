"""The reasons for a study's rows, each worked out when it is first asked for."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral

import numpy as np

from sapwood.base.arrays import Ints
from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.table import Table
from sapwood.engines.population import Rows
from sapwood.features.feature import Feature
from sapwood.prepare.anomalies import Anomalies
from sapwood.prepare.study import Study
from sapwood.reasons.by_case import CaseReasons
from sapwood.reasons.causes import Causes
from sapwood.reasons.drafts import AnomalyIndex
from sapwood.reasons.reason import PlainReason, effects_of
from sapwood.reasons.reasoner import Background, Reasoner
from sapwood.rules.condition import tested_columns
from sapwood.rules.rule import PlainRule


class RowReasons:
    def __init__(
        self, study: Study, anomalies: Anomalies, summary: Callable[[], Sequence[PlainRule]]
    ) -> None:
        self.study, self._anomalies, self._summary = study, anomalies, summary
        self._failures: list[Note] = []
        self._reasons: dict[int, PlainReason] = {}  # by place among the anomalies

    @property
    def asks_detector(self) -> bool:
        return self.study.detector is not None and not self._failures

    @property
    def notes(self) -> list[Note]:
        """Why the detector could not be asked, if it has been tried."""
        return self._failures[:1]

    @cached_property
    def reasoner(self) -> Reasoner:
        reasoner = Reasoner(self.study, self._normal, self._features, self.study.detector)
        self._failures += reasoner.notes
        return reasoner

    @cached_property
    def _normal(self) -> Rows:
        return self.study.population.normal_rows()

    @cached_property
    def _features(self) -> list[Feature]:
        study = self.study
        # The terms of the summary's alternatives mostly repeat those of its rules.
        wanted = {*tested_columns(*(c for rule in self._summary() for c in rule.conditions))}
        wanted.update(study.detector.columns if study.detector else ())
        features = [f for f in study.features if not f.window or f.names[0] in wanted]
        return [*features, *study.schema.patterns] or study.schema.dates

    @cached_property
    def _background(self) -> Background:
        table = self._anomalies.rows.table if self._anomalies.has_positions else None
        anomalies = AnomalyIndex(self.reasoner.baseline, table) if table else None
        causes = Causes(self._summary(), self._normal, table)
        return Background(anomalies=anomalies, summary=self._summary(), causes=causes)

    def for_workers(self) -> Callable[[Table], list[PlainReason]]:
        """A function that explains anomalies in another process, to which it can be sent."""
        causes = Causes(self._summary(), self._normal, None).to_send()
        alone = self.study.request.options | {"n_jobs": 1}  # each worker is itself one of many
        study = replace(self.study, request=replace(self.study.request, options=alone))
        reasoner = Reasoner(study, self._normal, self._features, study.detector)
        known = Background(summary=causes.summary, causes=causes)
        explain, by_case = partial(reasoner.explain, known=known, notes=[]), self._by_case
        if by_case is None:
            return explain
        return lambda table: by_case.explain(table, lambda rows: explain(table.take(rows)))

    @cached_property
    def _by_case(self) -> CaseReasons | None:
        cases = self.study.episodes.cases
        return CaseReasons.of(cases, self._normal) if cases else None

    def at(self, places: Sequence[int]) -> list[PlainReason]:
        if new := [place for place in places if place not in self._reasons]:
            chosen = np.array(new)
            if self._by_case:
                table = self._anomalies.rows.table.take(chosen)
                found = self._by_case.explain(table, lambda rows: self._alone(chosen[rows]))
            else:
                found = self._alone(chosen)
            self._reasons.update(zip(new, found, strict=True))
        return [self._reasons[place] for place in places]

    def _alone(self, places: Ints) -> list[PlainReason]:
        rows = self._anomalies.rows
        known = self._background._replace(positions=rows.positions[places])
        return self.reasoner.explain(rows.table.take(places), known, self._failures)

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
        # The detector did not flag this row, so it has nothing to answer for.
        reasoner = Reasoner(self.study, normal._replace(members=others), self._features, None)
        anomalies = AnomalyIndex(reasoner.baseline, self._anomalies.rows.table)
        known = Background(anomalies=anomalies, summary=self._summary())
        return reasoner.explain(self.study.population.row_at(position), known, [])[0]

    def columns(self, places: Sequence[int] | None = None) -> dict[str, int]:
        reasons = self.all() if places is None else self.at(places)
        counts = Counter(name for reason in reasons for name in reason._source.columns)
        return dict(counts.most_common())

    def importance(self, places: Sequence[int] | None = None) -> dict[str, float]:
        """The mean of the rows' shares, largest first."""
        reasons = self.all() if places is None else self.at(places)
        sums = Counter(dict.fromkeys(reasons[0].importance if reasons else (), 0))
        for reason in reasons:
            sums.update(effects_of(reason).shares)
        return {name: total / len(reasons) for name, total in sums.most_common()}

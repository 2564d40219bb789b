"""The reasons for a study's rows, each worked out when it is first asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np

from sapwood.base.errors import InputError
from sapwood.base.options import as_names
from sapwood.base.running import stage
from sapwood.data.features import Feature
from sapwood.search.population import Rows
from sapwood.search.reasons.reason import PlainReason
from sapwood.search.reasons.reasoner import AnomalyIndex, Reasoner
from sapwood.search.summary.codes import with_serial_codes
from sapwood.tasks.anomalies import Anomalies
from sapwood.tasks.study import Study


class RowReasons:
    def __init__(self, study: Study, anomalies: Anomalies) -> None:
        self.study, self._anomalies = study, anomalies
        self._reasons: dict[int, PlainReason] = {}  # by place among the anomalies

    @cached_property
    def reasoner(self) -> Reasoner:
        return self._reasoner_on(self._normal)

    @cached_property
    def _normal(self) -> Rows:
        return self.study.population.normal_rows()

    @cached_property
    def _features(self) -> list[Feature]:
        return with_serial_codes(
            self.study.features,
            self.study.population.sample(),
            as_names(self.study.request.options["numeric"]),
        )

    @cached_property
    def _anomaly_index(self) -> AnomalyIndex | None:
        return (
            self.reasoner.anomaly_index(self._anomalies.rows.table)
            if self._anomalies.has_positions
            else None
        )

    def _reasoner_on(self, normal: Rows) -> Reasoner:
        request = self.study.request
        with stage("Preparing the normal rows"):
            return Reasoner(normal, self._features, request.options["max_conditions"], request.run)

    def at(self, places: Sequence[int]) -> list[PlainReason]:
        if new := [place for place in places if place not in self._reasons]:
            found = self.reasoner.explain(
                self._anomalies.rows.table.take(np.array(new)), self._anomaly_index
            )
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
        anomaly_index = self._anomaly_index and replace(self._anomaly_index, includes_row=False)
        reasoner = self._reasoner_on(normal._replace(members=others))
        return reasoner.explain(self.study.population.row_at(position), anomaly_index)[0]

    def columns(self, places: Sequence[int] | None = None) -> dict[str, int]:
        reasons = self.all() if places is None else self.at(places)
        counts = Counter(name for reason in reasons if reason.rule for name in reason.rule.columns)
        return dict(counts.most_common())

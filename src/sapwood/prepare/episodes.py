"""A study's episodes. They are gathered once, so evidence, folds and incidents agree on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mode

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.detect.cases import NO_CASE, Cases
from sapwood.engines.population import Population, Sample
from sapwood.features.clock import seconds_of
from sapwood.rules.tree import Field
from sapwood.schema.who_and_when import WhoAndWhen
from sapwood.stats.episodes import Events, find_episodes
from sapwood.stats.evidence import log_likelihood_ratio

Times = Callable[[Sample], Floats]

MOST_GATHERED = 5_000_000  # anomalies; of more, a sample is gathered
_EVIDENCE_TO_SPARE = 2.0  # in nats, beyond what chance gives one of so many rows


@dataclass(frozen=True, eq=False)
class Episodes:
    """They are gathered when they are first asked for."""

    population: Population
    who_and_when: WhoAndWhen
    weight: str | None  # the column of a counted table
    cases: Cases | None = None  # if the built-in detector found any, they are the episodes

    @property
    def times(self) -> Times | None:
        """The times of any rows: by the clock, or in a series by their positions."""
        if self.who_and_when.clock:
            return times_in(self.who_and_when.clock.name)
        if self.who_and_when.is_series and self.population.has_positions:
            return lambda rows: rows.positions.astype(float)
        return None

    @property
    def key(self) -> Field | None:
        """Each episode, or most of the cases, is of one value of this column."""
        if self.cases:
            return mode(case.key for case in self.cases.each) if self.cases.each else None
        return self._gathered[0]

    def of(self, anomalies: Sample) -> Ints:
        """Number each anomaly's episode, from 0 in the order in which they start.

        An anomaly that lies in none is an episode by itself.
        """
        rows = _placed(anomalies, self.key, self.times).with_row_index("row")
        if self.cases:
            rows = rows.with_columns(span=pl.Series(self.cases.of(anomalies.table)))
            rows = rows.with_columns(start=pl.min("time").over("span"))
            is_inside = pl.col("span") != NO_CASE
        else:
            spans = self._gathered[1].with_row_index("span")
            rows = rows.sort("time").join_asof(
                spans, left_on="time", right_on="start", by="entity", check_sortedness=False
            )
            is_inside = pl.col("time") <= pl.col("end")
        episode = pl.struct(
            start=pl.when(is_inside).then("start").otherwise("time").fill_null(np.inf),
            span=pl.when(is_inside).then("span"),
            row=pl.when(is_inside).then(None).otherwise("row"),
        )
        numbers = rows.sort("row").select(episode.rank("dense") - 1).to_series()
        return numbers.to_numpy().astype(np.int64)

    def notable_anomalies(self, rows: Population, more: Sequence[str] = ()) -> Sample:
        """Fetch those that could be an incident, with the clock, the keys and `more` columns."""
        fields = filter(None, [self.who_and_when.clock, *self.who_and_when.keys])
        names = [*(field.name for field in fields), *more, *filter(None, [self.weight])]
        names += self.cases.columns if self.cases else []
        odd = rows.anomaly_columns(list(dict.fromkeys(names)), MOST_GATHERED)
        if self.weight is None:
            return odd
        # Most counted rows have a few anomalies at any time, and those are no incident.
        sizes, totals = odd.table.cells[self.weight].cast(float).to_numpy(), rows.totals
        counts = odd.weights.clip(max=sizes)
        usual_rate = min(np.median(counts / sizes), totals[1] / totals.sum())
        evidence = log_likelihood_ratio(counts, sizes, usual_rate)
        return odd.take((counts == sizes) | (evidence > np.log(len(sizes)) + _EVIDENCE_TO_SPARE))

    @cached_property
    def _gathered(self) -> tuple[Field | None, pl.DataFrame]:
        """The key, and the `entity`, `start` and `end` of each episode, in order of start."""
        times, keys = self.times, {key.name: key for key in self.who_and_when.keys}
        sample = self.population.sample()

        def events(rows: Sample) -> Events:
            seconds = times(rows) if times else np.zeros(len(rows.flags))
            return Events(seconds, {name: rows.table.cells[name] for name in keys})

        odd = (
            self.notable_anomalies(self.population) if times or keys else sample.take(np.arange(0))
        )
        ids, name = find_episodes(events(odd), events(sample), sample.weights)
        key, time = keys[name] if name else None, pl.col("time")
        spans = (
            _placed(odd, key, times)
            .group_by(episode=pl.lit(ids))
            .agg(pl.first("entity"), start=time.min(), end=time.max(), rows=pl.len())
            .filter(pl.col("rows") > 1)
        )
        return key, spans.drop("rows", "episode").sort("start", "entity")


def times_in(column: str) -> Times:
    return lambda rows: seconds_of(rows.table.cells[column])


def _placed(rows: Sample, key: Field | None, times: Times | None) -> pl.DataFrame:
    """Give each row's `entity`, as a hash so that missing keys are one, and its `time`."""
    zeros = np.zeros(len(rows.flags))
    entities = rows.table.cells[key.name].hash() if key else zeros
    return pl.DataFrame({"entity": entities, "time": times(rows) if times else zeros}).fill_nan(
        None
    )

"""Episodes: anomalies that come together, as one address's ten minutes of guessing passwords.

An anomaly continues an episode if it follows its entity's previous anomaly much sooner than chance
would have it. Time is counted in rows, so that a busy hour is no episode by itself. With no clock,
an episode is all of an entity's anomalies.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from sapwood.base.arrays import Floats, Ints
from sapwood.stats.evidence import log_likelihood_ratio

_CHANCE_OF_JOINING = 0.1  # that two unrelated episodes are taken for one
_NEXT_ROWS = 3.3  # of an entity; so near an anomaly always continues its episode
_ADJACENT = 1.5  # rows; a short run stands out from chance only at so small a gap
_LEAST_GATHERING = 1.25  # rows drawn at random must make so many times as many episodes
_LEAST_EVIDENCE = 6.0  # a log-likelihood ratio; chance gives it once in thousands of tables
_FEWEST_ENTITIES = 3  # that have anomalies, of a key other than the likeliest
_MOST_ROWS = 0.8  # an entity with a greater share of them is no different from none
_ROWS_DRAWN = 2_000  # at least, to see what chance gives
_MOST_DRAWS = 50


class Events(NamedTuple):
    """Who and when some rows are about."""

    seconds: Floats  # NaN where missing; all 0 if there is no clock
    keys: Mapping[str, pl.Series]  # the likeliest first


class _Rows(NamedTuple):
    seconds: Floats
    entities: Ints
    shares: Floats  # of all rows, that each one's entity has

    def take(self, rows: Ints) -> "_Rows":
        return _Rows(self.seconds[rows], self.entities[rows], self.shares[rows])


class _RowsOverTime(NamedTuple):
    """How many rows there are up to each time."""

    ticks: Floats
    rows_at: Floats

    @classmethod
    def of(cls, seconds: Floats, weights: Floats) -> "_RowsOverTime":
        timed = ~np.isnan(seconds)
        ticks, at = np.unique(seconds[timed], return_inverse=True)
        return cls(ticks, np.bincount(at, weights[timed], len(ticks)).astype(float))

    @property
    def is_regular(self) -> bool:
        steps = np.diff(self.ticks)
        if not len(steps) or np.mean(np.isclose(steps, np.median(steps))) < 0.9:
            return False
        return bool(self.rows_at.std() < 0.3 * self.rows_at.mean())

    def gaps(self, rows: _Rows) -> tuple[Ints, Floats]:
        """The rows in order of entity and time, and how far each is from the one before it.

        A gap is the number of the entity's rows that it would hold at the entity's usual share of
        all rows. An entity's first row has an infinite gap.
        """
        order = np.lexsort([rows.seconds, rows.entities])
        seconds, entities, shares = rows.take(order)
        is_first = np.r_[True, entities[1:] != entities[:-1]] | np.isnan(seconds)
        if len(self.ticks) < 2:
            return order, np.where(is_first, np.inf, 0.0)
        # Rows with the same time are spread evenly over all the rows that have that time.
        tick = np.cumsum(is_first | np.r_[True, seconds[1:] != seconds[:-1]]) - 1
        place = (np.arange(len(tick)) - np.searchsorted(tick, tick) + 0.5) / np.bincount(tick)[tick]
        position = np.interp(seconds, self.ticks, np.cumsum(self.rows_at))
        position -= (1 - place) * np.interp(seconds, self.ticks, self.rows_at)
        # A long silence ends an episode too, although it holds no rows.
        usual_pace = self.rows_at.sum() / np.ptp(self.ticks)
        silence = np.diff(seconds, prepend=0) - np.median(np.diff(self.ticks))
        apart = np.maximum(np.diff(position, prepend=0), silence * usual_pace)
        return order, np.where(is_first, np.inf, apart * shares)


def find_episodes(anomalies: Events, sample: Events, weights: Floats) -> tuple[Ints, str | None]:
    """Gather the anomalies by time, and by the key that gathers them best, if any does.

    `sample` stands for all the rows, anomalies included, and `weights` says how many each of its
    rows stands for. Return a number for each anomaly's episode, and the key.
    """
    count, timeline = len(anomalies.seconds), _RowsOverTime.of(sample.seconds, weights)
    best, best_key, most = np.arange(count), None, 0.0
    for place, key in enumerate([*anomalies.keys, None] if count > 1 else []):
        codes = _entities(key, anomalies, sample)
        shares = np.bincount(codes[count:], weights, codes.max() + 1).clip(1) / weights.sum()
        odd = _Rows(anomalies.seconds, codes[:count], shares[codes[:count]])
        if not _can_gather(key, odd, timeline, is_likeliest=place == 0):
            continue
        everyone = _Rows(sample.seconds, codes[count:], shares[codes[count:]])
        ids, gathering = _gathered(odd, everyone, weights, timeline)
        # A less likely key must do clearly better, and no key at all twice as well.
        if gathering > most * (2 if key is None else 1.5):
            best, best_key, most = ids, key, gathering
    return best, best_key


def _can_gather(
    key: str | None, odd: _Rows, timeline: _RowsOverTime, *, is_likeliest: bool
) -> bool:
    ticks = len(timeline.ticks) > 1
    if key is None:
        return ticks
    # If every attack tries the user root, that says nothing of which attacks belong together.
    is_varied = len(np.unique(odd.entities)) >= _FEWEST_ENTITIES
    return bool((is_likeliest or is_varied or not ticks) and np.median(odd.shares) <= _MOST_ROWS)


def numbered(values: pl.Series) -> Ints:
    """Number the values from 0, in order. Missing values share a number."""
    return values.rank("dense").fill_null(0).to_numpy().astype(np.int64) - (not values.has_nulls())


def _entities(key: str | None, anomalies: Events, sample: Events) -> Ints:
    """Give a number to each anomaly's entity, and then to each sampled row's."""
    if key is None:
        return np.zeros(len(anomalies.seconds) + len(sample.seconds), dtype=np.int64)
    return numbered(pl.concat([anomalies.keys[key], sample.keys[key]]))


def _gathered(
    odd: _Rows, everyone: _Rows, weights: Floats, timeline: _RowsOverTime
) -> tuple[Ints, float]:
    """Each anomaly's episode, and how many times as many episodes random rows would make.

    That ratio is 0 if chance could account for it.
    """
    count, rate = len(odd.seconds), len(odd.seconds) / weights.sum()
    order, gaps = timeline.gaps(odd)
    drawn, size = _drawn(everyone, weights, count)
    chance_gaps = timeline.gaps(drawn)[1] * size / count
    reach = max(_CHANCE_OF_JOINING / rate, _NEXT_ROWS)
    tests = [
        (float(np.mean(gaps <= cut)), float(np.mean(chance_gaps <= cut)))
        for cut in (_ADJACENT, reach)
    ]
    if not any(_beats_chance(seen, expected, count, len(chance_gaps)) for seen, expected in tests):
        return np.arange(count), 0.0
    by_chance, episodes = count * (1 - tests[-1][1]), count + 1
    # The fewer the episodes, the further apart they lie, and the longer a pause within one may be.
    while (fewer := int(np.sum(gaps > reach))) < episodes:
        episodes = fewer
        reach = max(min(_CHANCE_OF_JOINING * count / episodes, 1) / rate, _NEXT_ROWS)
    # In a series of readings whose anomalies are solid runs, a short pause already ends one.
    if timeline.is_regular and np.mean(gaps[gaps <= reach] <= _NEXT_ROWS) > 0.95:
        reach = _NEXT_ROWS
    ids = np.empty(count, dtype=np.int64)
    ids[order] = np.cumsum(gaps > reach) - 1
    return ids, by_chance / episodes


def _drawn(everyone: _Rows, weights: Floats, count: int) -> tuple[_Rows, int]:
    """Several draws of about so many random rows, each with entities of its own, and their size."""
    size = count if count < len(weights) else max(len(weights) * 3 // 4, 1)
    draws = min(math.ceil(_ROWS_DRAWN / size), _MOST_DRAWS)
    order = np.lexsort([weights, everyone.entities, everyone.seconds])
    random, chances = np.random.default_rng(0), weights[order] / weights.sum()
    rows = [random.choice(order, size, replace=False, p=chances) for _ in range(draws)]
    drawn = everyone.take(np.concatenate(rows))
    apart = np.arange(draws).repeat(size) * (everyone.entities.max() + 1)
    return drawn._replace(entities=drawn.entities + apart), size


def _beats_chance(seen: float, expected: float, count: int, drawn: int) -> bool:
    """`seen` and `expected` are the shares of the rows that continue an episode."""
    if 1 - expected < _LEAST_GATHERING * (1 - seen):
        return False
    # The first row continues nothing, so it says nothing either.
    expected = max(expected, 0.1 / drawn) * count / (count - 1)
    return bool(log_likelihood_ratio(seen * count, count - 1, expected) > _LEAST_EVIDENCE)

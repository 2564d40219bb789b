"""Screens two-column terms. Only a few columns are paired, so the cost is linear in columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import cast

import numpy as np

from sapwood.base.arrays import Floats, Ints
from sapwood.data.features import Feature, spreads
from sapwood.expr.evaluate import combine
from sapwood.expr.terms import TERMS, Pair
from sapwood.search.kernels.jit import kernel
from sapwood.search.population import draw
from sapwood.search.summary.bounds import FEATURE
from sapwood.search.summary.cover import PAIR_PRICE, Cover, GridRule
from sapwood.search.summary.grid import Binned

_PAIRED_COLUMNS = 8
_KEPT_TERMS = 8
_ROWS = 2_000
_UNIT = re.compile(r"[\[(]([^\])]+)[\])]\s*$")


def promising_pairs(
    features: Sequence[Binned], cover: Cover, picks: Sequence[GridRule]
) -> list[Feature]:
    """Terms that, in the place of one bound of a rule, would do clearly better than any column."""
    usable = [
        at
        for at, binned in enumerate(features)
        if binned.encoding.feature.is_plain_number
        and len(binned.keys) > 2
        and not binned.encoding.origin
    ]
    if len(usable) < 2 or cover.options["max_conditions"] < 2:
        return []
    rows, scale = _screening_rows(cover, picks)
    gains = np.array([gain[rows] * scale for gain in _contexts(cover, picks)])
    columns = np.array([features[at].values[rows] for at in usable])
    alone = best_cuts(columns, np.argsort(columns, axis=1), gains)
    used = {position for pick in picks for position in pick.bounds[pick.slots, FEATURE]}
    order = np.lexsort([-alone[:, 0], ~np.isin(usable, list(used))])
    normal = ~cover.grid.odd[rows]
    candidates = [
        (term, left, right)
        for one, other in _pairings(order[:_PAIRED_COLUMNS], columns[:, normal])
        for term, left, right in _terms(
            one,
            other,
            [features[usable[at]] for at in (one, other)],
            columns[[one, other]][:, normal],
        )
    ]
    if not candidates:
        return []
    terms = np.array(
        [
            combine(cast("Pair", TERMS[term]).sign, columns[left], columns[right])
            for term, left, right in candidates
        ]
    )
    advantage = best_cuts(terms, np.argsort(terms, axis=1), gains) - np.maximum(
        alone.max(axis=0), 0
    )
    # Each context gets its best term before any gets its second.
    clear = advantage > cover.price * (PAIR_PRICE - 1)
    ranks = np.argsort(np.argsort(-advantage, axis=0), axis=0)
    best_rank = np.where(clear, ranks, len(candidates)).min(axis=1)
    kept = [at for at in np.lexsort([-advantage.max(axis=1), best_rank]) if clear[at].any()]
    return [
        _pair(term, features[usable[left]], features[usable[right]])
        for term, left, right in (candidates[at] for at in kept[:_KEPT_TERMS])
    ]


def _screening_rows(cover: Cover, picks: Sequence[GridRule]) -> tuple[Ints, Floats]:
    """Anomalies, false alarms and other normal rows, with what each stands for."""
    odd, covered = cover.grid.odd, cover.covered(picks)
    strata = [np.flatnonzero(rows) for rows in (odd, ~odd & covered, ~odd & ~covered)]
    drawn = [
        draw(rows, most, cover.random)
        for rows, most in zip(strata, (_ROWS // 2, _ROWS // 2, 2 * _ROWS), strict=True)
    ]
    scales = [
        np.full(len(few), len(rows) / max(len(few), 1))
        for few, rows in zip(drawn, strata, strict=True)
    ]
    return np.concatenate(drawn), np.concatenate(scales)


def _contexts(cover: Cover, picks: Sequence[GridRule]) -> Iterator[Floats]:
    """What each row is worth: to a first rule, to a further one, and within each bound."""
    gains = cover.stakes(
        [], max(cover.false_alarm_cost(picks), 0.3 / cover.options["beta"] ** 2)
    ).gains
    yield gains
    yield gains * ~cover.covered(picks)
    for at, pick in enumerate(picks):
        rivals = [
            other for other in (*picks[:at], *picks[at + 1 :]) if not _same_columns(pick, other)
        ]
        stake = gains * ~cover.covered(rivals)
        yield stake
        for slot in pick.slots:
            yield stake * pick.passes(slot, cover.grid)


def _same_columns(pick: GridRule, other: GridRule) -> bool:
    """Rules on the same two columns are often steps of one slanted boundary."""
    return len(set(pick.bounds[pick.slots, FEATURE]) & set(other.bounds[other.slots, FEATURE])) >= 2


def _pairings(chosen: Ints, normal: Floats) -> list[tuple[int, int]]:
    """The chosen columns with one another, and each with the column that it follows best."""
    centred = np.nan_to_num(normal / spreads(normal)[:, None], nan=0, posinf=0, neginf=0)
    centred = np.where(np.isfinite(normal), centred - np.median(centred, axis=1, keepdims=True), 0)
    centred -= centred.mean(axis=1, keepdims=True)
    correlation = np.abs(np.einsum("ar,br->ab", centred[chosen], centred)) / normal.shape[1]
    correlation[np.arange(len(chosen)), chosen] = 0
    partners = [
        (a, int(row.argmax()))
        for a, row in zip(chosen, correlation, strict=True)
        if row.max() > 0.5
    ]
    return sorted({(min(pair), max(pair)) for pair in (*combinations(chosen, 2), *partners)})


def _terms(
    one: int, other: int, binned: list[Binned], normal: Floats
) -> Iterator[tuple[str, int, int]]:
    # A product or a ratio of signed values jumps about at zero, and means little to a reader.
    if all(column.keys[0] >= 0 for column in binned):
        yield "product", one, other
        yield (
            ("ratio", other, one)
            if binned[1].keys[0] == 0 < binned[0].keys[0]
            else ("ratio", one, other)
        )
    if comparable([str(column.encoding.feature) for column in binned], normal):
        yield (
            ("difference", other, one)
            if _middle(normal[1]) > _middle(normal[0])
            else ("difference", one, other)
        )


def _middle(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else 0.0


def comparable(names: Sequence[str], values: Floats) -> bool:
    """Whether a difference means something: the same unit if named, else the same scale."""
    units = [found[1].casefold() for name in names if (found := _UNIT.search(name))]
    if len(units) == 2 and units[0] != units[1]:
        return False
    (narrow, wide), (one, other) = np.sort(spreads(values)), map(_middle, values)
    near = abs(one - other) <= max(2 * narrow, 0.1 * min(abs(one), abs(other)))
    return bool(len(units) == 2 or (wide <= 3 * narrow and near))


def _pair(term: str, left: Binned, right: Binned) -> Feature:
    one, other = left.encoding.feature, right.encoding.feature
    return Feature(term, one.names + other.names, one.columns + other.columns)


@kernel
def best_cuts(terms: Floats, orders: Ints, gains: Floats) -> Floats:
    """For each term and each context, the most that keeping one side of a threshold can gain."""
    contexts, rows = gains.shape
    by_row = np.empty((rows, contexts))
    for context in range(contexts):
        for row in range(rows):
            by_row[row, context] = gains[context, row]
    best = np.zeros((len(terms), contexts))
    for term in range(len(terms)):
        below, least, most = np.zeros(contexts), np.zeros(contexts), best[term]
        previous = np.nan
        for row in orders[term]:
            if np.isnan(terms[term, row]):
                break
            if terms[term, row] != previous:
                for context in range(contexts):
                    least[context] = min(least[context], below[context])
                    most[context] = max(most[context], below[context])
            previous = terms[term, row]
            for context in range(contexts):
                below[context] += by_row[row, context]
        for context in range(contexts):
            most[context] = max(most[context], below[context], below[context] - least[context])
    return best

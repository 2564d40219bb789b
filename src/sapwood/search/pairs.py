"""Screens two-column terms. Only a few columns are paired, so the cost is linear in columns."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np

from sapwood.base.arrays import Bits, Floats, Ints
from sapwood.engines.population import draw
from sapwood.features.feature import Encoding, Feature, spreads
from sapwood.kernels.jit import kernel, to_bits, to_bools
from sapwood.rules.evaluate import combine
from sapwood.rules.terms import TERMS, Pair
from sapwood.search.binning import bin_edges, to_codes
from sapwood.search.bounds import Cuts, best_cuts
from sapwood.search.evidence import GridRule
from sapwood.search.families import PAIR
from sapwood.search.grid import Grid
from sapwood.search.layout import Goal, Numbers
from sapwood.search.objective import Objective
from sapwood.search.tuning import TUNING

_PAIRED_COLUMNS = 8
_KEPT_TERMS = 8
_ROWS = 1_000


class PairTerm(NamedTuple):
    name: str
    left: int  # the places of its columns among the grid's numbers
    right: int


def with_pairs(grid: Grid, terms: Sequence[PairTerm]) -> Grid:
    if not terms:
        return grid
    encodings = [Encoding(_feature(term, grid), None, False, 0, False) for term in terms]
    dependence = np.array([grid.dependence[[left, right]].max() for _, left, right in terms])
    return grid.with_numbers(encodings, pair_values(terms, grid.values), dependence)


def _feature(term: PairTerm, grid: Grid) -> Feature:
    one, other = (grid.numbers[at].feature for at in (term.left, term.right))
    return Feature(term.name, one.names + other.names, one.columns + other.columns)


def pair_values(terms: Sequence[PairTerm], numbers: Floats) -> Floats:
    return np.array(
        [combine(cast("Pair", TERMS[name]).sign, numbers[a], numbers[b]) for name, a, b in terms]
    )


def promising_pairs(
    objective: Objective, rules: Sequence[GridRule], random: np.random.Generator
) -> list[PairTerm]:
    """Terms that, in the place of one bound of a rule, would do clearly better than any column."""
    grid, usable = objective.grid, np.array(objective.grid.amounts)
    if len(usable) < 2 or grid.odd.all():
        return []
    rows, scale = _screening_rows(objective, rules, random)
    cost = max(objective.false_alarm_cost(rules), 0.3 / objective.tilt)
    goal = objective.goal(grid.everyone, cost)
    each = objective.totals.hits / objective.totals.anomalies
    signed = grid.counts["anomalies"][rows] - grid.counts["normal"][rows]
    goal = goal._replace(weights=signed * each * scale)
    contexts = np.array(
        [to_bits(to_bools(c, len(grid.odd))[rows]) for c in _contexts(objective, rules)]
    )
    values, odd = grid.values.take(rows, axis=1), grid.odd[rows]
    alone = cut_gains(grid.codes[usable].take(rows, axis=1), goal, contexts)
    used = [feature for rule in rules for feature in rule.features]
    order = np.lexsort([-alone[:, 0], ~np.isin(usable, used)])
    normal = values.compress(~odd, axis=1)[:, ::4]
    scales = _scales(grid, normal)
    terms = [
        term
        for one, other in _pairings(order[:_PAIRED_COLUMNS], normal[usable])
        for term in _terms(usable[one], usable[other], scales)
    ]
    if not terms:
        return []
    combined = pair_values(terms, values)
    codes = to_codes(combined, bin_edges(combined, odd))
    advantage = cut_gains(codes, goal, contexts) - alone.max(axis=0)
    # Each context gets its best term before any gets its second.
    luck = TUNING.pair_luck * each * np.sqrt(objective.totals.anomalies)
    clear = advantage > objective.price * (PAIR.price - 1) + luck
    ranks = np.argsort(np.argsort(-advantage, axis=0, kind="stable"), axis=0)
    best_rank = np.where(clear, ranks, len(terms)).min(axis=1)
    kept = [at for at in np.lexsort([-advantage.max(axis=1), best_rank]) if clear[at].any()]
    return [terms[at] for at in kept[:_KEPT_TERMS]]


def _screening_rows(
    objective: Objective, rules: Sequence[GridRule], random: np.random.Generator
) -> tuple[Ints, Floats]:
    """Anomalies, false alarms and other normal rows, with what each stands for.

    Synthetic rows are left out: a slanted bound can always fit some of their scatter.
    """
    odd, real = objective.grid.odd, objective.grid.real
    covered = to_bools(objective.covered(rules), len(odd))
    strata = [np.flatnonzero(rows & real) for rows in (odd, ~odd & covered, ~odd & ~covered)]
    drawn = [draw(rows, most * _ROWS, random) for rows, most in zip(strata, (1, 1, 3), strict=True)]
    scales = [len(rows) / max(len(few), 1) for few, rows in zip(drawn, strata, strict=True)]
    return np.concatenate(drawn), np.repeat(scales, list(map(len, drawn)))


def _contexts(objective: Objective, rules: Sequence[GridRule]) -> Iterator[Bits]:
    """The rows open to a first rule, to a further one, and within each bound."""
    yield objective.grid.everyone
    yield ~objective.covered(rules)
    for rule in rules:
        rivals = [other for other in rules if other is not rule and not _same_columns(rule, other)]
        yield (open_rows := ~objective.covered(rivals))
        yield from open_rows & rule.passes[list(rule.used)]


def _same_columns(rule: GridRule, other: GridRule) -> bool:
    """Rules on the same two columns are often steps of one slanted boundary."""
    return len(set(rule.features) & set(other.features)) >= 2


def _pairings(chosen: Ints, normal: Floats) -> list[tuple[int, int]]:
    """The chosen columns with one another, and each with the column that it follows best."""
    centred = np.nan_to_num(normal / spreads(normal)[:, None], nan=0, posinf=0, neginf=0)
    centred = np.where(np.isfinite(normal), centred - _middles(centred)[:, None], 0)
    centred -= centred.mean(axis=1, keepdims=True)
    correlation = np.abs(np.einsum("ar,br->ab", centred[chosen], centred)) / normal.shape[1]
    correlation[np.arange(len(chosen)), chosen] = 0
    partners = [
        (a, int(row.argmax()))
        for a, row in zip(chosen, correlation, strict=True)
        if row.max() > 0.5
    ]
    return sorted({(min(pair), max(pair)) for pair in (*combinations(chosen, 2), *partners)})


class ColumnScale(NamedTuple):
    """Of a column's normal rows, but for the least value."""

    least: float
    middle: float
    spread: float


def _scales(grid: Grid, normal: Floats) -> list[ColumnScale]:
    figures = (np.fmin.reduce(grid.values, axis=1), _middles(normal), spreads(normal))
    return list(map(ColumnScale, *(figure.tolist() for figure in figures)))


def _middles(values: Floats) -> Floats:
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=1)
    half = np.count_nonzero(~np.isnan(ordered), axis=1) // 2
    middles: Floats = np.nan_to_num(ordered[np.arange(len(values)), half])
    return middles


def _terms(one: int, other: int, scales: Sequence[ColumnScale]) -> Iterator[PairTerm]:
    left, right = scales[one], scales[other]
    # A product or a ratio of signed values jumps about at zero, and means little to a reader.
    if min(left.least, right.least) >= 0:
        yield PairTerm("product", one, other)
        yield PairTerm("ratio", *((other, one) if right.least == 0 < left.least else (one, other)))
    if _comparable(left, right):
        yield PairTerm(
            "difference", *((other, one) if right.middle > left.middle else (one, other))
        )


def _comparable(one: ColumnScale, other: ColumnScale) -> bool:
    """Whether a difference means something, as it does between columns of one scale."""
    narrow, wide = sorted([one.spread, other.spread])
    near = max(2 * narrow, 0.1 * min(abs(one.middle), abs(other.middle)))
    return wide <= 3 * narrow and abs(one.middle - other.middle) <= near


def cut_gains(codes: np.ndarray, goal: Goal, contexts: Bits) -> Floats:
    """For each feature and each set of rows, the most that one range of codes can gain."""
    last = np.full(len(codes), codes.max(), dtype=np.int64)
    numbers = Numbers(codes, np.ascontiguousarray(codes.T), last)
    best = np.empty((len(contexts), len(codes)))
    _cut_gains(numbers, goal, contexts, Cuts.of(numbers), best)
    return best.T


@kernel
def _cut_gains(numbers: Numbers, goal: Goal, contexts: Bits, cuts: Cuts, best: Floats) -> None:
    for context in range(len(contexts)):
        best_cuts(numbers, goal, contexts[context], cuts)
        for feature in range(len(cuts.best)):
            best[context, feature] = cuts.best[feature]

"""Splits a list whose items stand for unlike kinds of anomaly. The rows matched stay the same."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.arrays import Bools, Ints
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule
from sapwood.search.grid import Grid
from sapwood.search.items import is_list_of
from sapwood.search.tuning import TUNING

_FEWEST_ANOMALIES, _LEAST_SHARE = 10, 0.05  # of a kind; the share is of its rule's anomalies
_MOST_ITEMS = 30


class _Kind(NamedTuple):
    items: list[Any]
    rows: Bools  # the anomalies that its items match


def split_by_kind(rule: PlainRule, hits: Bools, grid: Grid, most: int) -> dict[PlainRule, Bools]:
    """At most so many rules, each with its anomalies. The grid has only the real anomalies."""
    for condition in rule.conditions:
        if len(kinds := _kinds(condition, hits, grid, most)) > 1:
            lists = [replace(condition, value=kind.items) for kind in kinds]
            rules = (
                PlainRule(c if c != condition else each for c in rule.conditions) for each in lists
            )
            return {split: kind.rows for split, kind in zip(rules, kinds, strict=True)}
    return {rule: hits}


def _kinds(condition: Condition, hits: Bools, grid: Grid, most: int) -> list[_Kind]:
    """From the largest item on, each joins the kind that it differs least from, or starts one."""
    is_list = any(is_list_of(condition, each.feature) for each in grid.lists)
    if not is_list or condition.op.startswith("not") or not 1 < len(condition.value) <= _MOST_ITEMS:
        return []
    items = [_Kind([item], hits & _holding(condition, item, grid)) for item in condition.value]
    # A category often has a twin, such as its code, so one column that differs shows nothing.
    least_columns = 2 if condition.op == "in" else 1
    fewest = max(_FEWEST_ANOMALIES, _LEAST_SHARE * hits.sum())
    kinds, seen = list[_Kind](), np.zeros_like(hits)
    for item in sorted(items, key=lambda item: -item.rows.sum()):
        differing = [_differing_columns(item.rows, kind.rows, condition, grid) for kind in kinds]
        is_new = np.count_nonzero(item.rows & ~seen) >= fewest and len(kinds) < most
        if not kinds or (is_new and min(differing) >= least_columns):
            kinds.append(item)
        else:
            nearest = kinds[at := int(np.argmin(differing))]
            kinds[at] = _Kind(nearest.items + item.items, nearest.rows | item.rows)
        seen |= item.rows
    return kinds


def _holding(condition: Condition, item: Any, grid: Grid) -> Bools:
    rows, alone = np.zeros_like(grid.odd), replace(condition, value=[item])
    for itemized, values in zip(grid.lists, grid.listed, strict=True):
        if (named := itemized.named_by(alone)) is not None:
            rows |= np.isin(values, itemized.links[named[itemized.links[:, 1]], 0])
    return rows


def _differing_columns(one: Bools, other: Bools, condition: Condition, grid: Grid) -> int:
    """In how many other columns that may recur the two sets of rows hardly overlap."""
    if not (one.any() and other.any()):
        return 0
    shares = one / one.sum() - other / other.sum()
    apart = [np.abs(np.cumsum(np.bincount(codes, shares))).max() for codes in grid.codes]
    apart += [min(_peculiar(v[one], v[other]), _peculiar(v[other], v[one])) for v in grid.listed]
    columns = {
        feature.names
        for feature, distance in zip(grid.features, apart, strict=True)
        if distance >= TUNING.kinds_apart and not (feature.tied_to or feature.op or feature.window)
    }
    return sum(len(names) == 1 for names in columns - {tested_columns(condition)})


def _peculiar(values: Ints, others: Ints) -> float:
    """The share of the values that are repeated, and not among the others."""
    return float(np.mean((np.bincount(values)[values] > 1) & ~np.isin(values, others)))

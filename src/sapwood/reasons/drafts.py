"""Rules that could be a row's reason. Like rows share one, with its counts and its wording."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from sapwood.base.table import Table
from sapwood.features.feature import Encoding, Feature
from sapwood.features.thresholds import condition_on
from sapwood.features.vocabulary import Matcher
from sapwood.kernels.index import Box, Index
from sapwood.reasons.boxes import Found
from sapwood.reasons.evidence import Evidence, Part, round_box, shown, tell
from sapwood.reasons.normal import Counts
from sapwood.reasons.standing import is_narrow
from sapwood.reasons.words import HasPart, NewPart
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule

BY_CHANCE = 2


@dataclass(frozen=True)
class Draft:
    rule: PlainRule
    box: Box  # empty for a rule on a part of a cell, or from the summary
    matched: int
    doubt: int  # 0 for a general rule, 1 for one that may not recur, or BY_CHANCE
    told: Callable[[], tuple[Evidence, int | None]]  # with the anomalies that it matches

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tested_columns(*self.rule.conditions)


class AnomalyIndex:
    """The anomalies, to count those that a reason matches."""

    def __init__(
        self, encodings: Sequence[Encoding], patterns: Sequence[Feature], table: Table
    ) -> None:
        # Categories that no normal row has all share one code, so the anomalies need their own.
        self._encodings = [
            Encoding.fit(e.feature, table) if e.feature.categorical else e for e in encodings
        ]
        columns = [encoding.encode(table) for encoding in self._encodings]
        self._index = Index(columns, np.ones(table.height, dtype=bool))
        self.matchers = [Matcher(p, table.cells[p.names[0]]) for p in patterns]

    def count(self, box: Box, categories: dict[int, Any]) -> int:
        codes = {f: self._encodings[f].code_of(value) for f, value in categories.items()}
        return self._index.count(
            [(f, codes.get(f, low), codes.get(f, high)) for f, low, high in box]
        )


class Drafter:
    """For the rows of one table."""

    def __init__(
        self,
        counts: Counts,
        encodings: Sequence[Encoding],
        table: Table,
        anomalies: AnomalyIndex | None,
    ) -> None:
        self._counts, self._encodings, self._table = counts, encodings, table
        self._anomalies = anomalies
        self._cells: dict[int, list[Any]] = {}
        self._drafts: dict[object, Draft] = {}

    def own_value(self, row: int, feature: int) -> str:
        value = self._cell(row, feature)
        return "missing" if value is None else shown(self._encodings[feature], value)

    def of_box(self, row: int, found: Found) -> Draft:
        categories = {
            feature: self._cell(row, feature)
            for feature, low, _ in found.box
            if self._encodings[feature].categories is not None and not math.isnan(low)
        }
        if (key := (found, *categories.values())) not in self._drafts:
            parts = round_box(self._counts.normal, self._encodings, found.box)
            for part in parts:  # all new categories have one code, so the box cannot say which
                if (feature := part.side[0]) in categories:
                    part.conditions = [_equal_to(part.encoding.feature, categories[feature])]
            rule = PlainRule(condition for part in parts for condition in part.conditions)
            narrow = any(is_narrow(part.encoding.feature) for part in parts)
            told = cache(
                partial(_told, self._counts, self._anomalies, parts, found.matched, categories)
            )
            draft = Draft(
                rule,
                [p.side for p in parts],
                found.matched,
                int(narrow) if found.real else BY_CHANCE,
                told,
            )
            self._drafts[key] = self._drafts.setdefault((rule, found.real), draft)
        return self._drafts[key]

    def _cell(self, row: int, feature: int) -> Any:
        if feature not in self._cells:
            self._cells[feature] = as_written(self._encodings[feature].feature.values(self._table))
        return self._cells[feature][row]


def _equal_to(feature: Feature, value: Any) -> Condition:
    return feature.condition if isinstance(feature, HasPart) else condition_on(feature, "in", value)


def _told(
    counts: Counts,
    anomalies: AnomalyIndex | None,
    parts: Sequence[Part],
    matched: int,
    categories: dict[int, Any],
) -> tuple[Evidence, int | None]:
    box = [part.side for part in parts]
    return tell(counts, parts, matched), anomalies.count(box, categories) if anomalies else None


def of_part(new: NewPart) -> Draft:
    doubt = int(bool(new.pattern.tied_to))
    return of_rule(PlainRule([new.condition]), new.evidence, 0, new.anomalies, doubt)


def of_rule(
    rule: PlainRule, evidence: str, matched: int, anomalies: int | None, doubt: int = 0
) -> Draft:
    return Draft(rule, (), matched, doubt, lambda: (Evidence(evidence), anomalies))


def as_written(cells: pl.Series) -> list[Any]:
    """A float32 0.1 is not to become 0.10000000149."""
    is_narrow = cells.dtype == pl.Float32
    return (cells.cast(pl.String).cast(pl.Float64) if is_narrow else cells).to_list()


def in_order(drafts: Sequence[Draft]) -> list[Draft]:
    """The surest first, and each on columns of its own. Only the first may be chance."""
    chosen: list[Draft] = []
    for draft in sorted(drafts, key=lambda draft: draft.doubt):
        used = {name for earlier in chosen for name in earlier.columns}
        if not chosen or (draft.doubt < BY_CHANCE and used.isdisjoint(draft.columns)):
            chosen.append(draft)
    return chosen

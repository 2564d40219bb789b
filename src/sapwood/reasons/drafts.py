"""Rules that could be a row's reason. Like rows share one, with its counts and its evidence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.table import Table
from sapwood.features.feature import Encoding, Feature
from sapwood.features.thresholds import condition_on
from sapwood.features.vocabulary import Matcher
from sapwood.kernels.index import Box, Index
from sapwood.reasons.boxes import FoundBox
from sapwood.reasons.evidence import Remark, Usual, as_written
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.rounding import RoundedSide, round_box, usual_beside
from sapwood.reasons.words import HasPart, NewPart
from sapwood.rules.condition import Condition, tested_columns
from sapwood.rules.rule import PlainRule


class Doubt(IntEnum):
    GENERAL = 0
    MAY_NOT_RECUR = 1
    BY_CHANCE = 2


class Support(NamedTuple):
    usual: Usual
    anomalies: int | None  # those that the rule matches, if they are at hand


@dataclass(frozen=True)
class ReasonDraft:
    rule: PlainRule
    box: Box  # empty for a rule on a part of a cell, or from the summary
    matched: int  # normal rows
    doubt: Doubt
    support: Callable[[], Support]  # it takes counting, and only a row's first rule needs it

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
        counts: BoxCounts,
        encodings: Sequence[Encoding],
        table: Table,
        anomalies: AnomalyIndex | None,
    ) -> None:
        self._counts, self._encodings, self._table = counts, encodings, table
        self._anomalies = anomalies
        self._cells: dict[int, list[Any]] = {}
        self._drafts: dict[object, ReasonDraft] = {}

    def of_box(self, row: int, found: FoundBox) -> ReasonDraft:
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
            narrow = any(_is_narrow(part.encoding.feature) for part in parts)
            doubt = Doubt(narrow) if found.real else Doubt.BY_CHANCE
            support = cache(partial(self._support, parts, found.matched, categories))
            draft = ReasonDraft(rule, [part.side for part in parts], found.matched, doubt, support)
            self._drafts[key] = self._drafts.setdefault((rule, found.real), draft)
        return self._drafts[key]

    def _support(
        self, parts: Sequence[RoundedSide], matched: int, categories: dict[int, Any]
    ) -> Support:
        box = [part.side for part in parts]
        anomalies = self._anomalies.count(box, categories) if self._anomalies else None
        return Support(usual_beside(self._counts, parts, matched), anomalies)

    def _cell(self, row: int, feature: int) -> Any:
        if feature not in self._cells:
            self._cells[feature] = as_written(self._encodings[feature].feature.values(self._table))
        return self._cells[feature][row]


def _is_narrow(feature: Feature) -> bool:
    """Whether a rule on it says less than one on another feature: it may not recur, or is vague."""
    is_shape = feature.columns[0].kind == "text" and feature.term != "column"
    return bool(feature.tied_to) or is_shape or feature.term == "weekday"


def _equal_to(feature: Feature, value: Any) -> Condition:
    return feature.condition if isinstance(feature, HasPart) else condition_on(feature, "in", value)


def of_part(new: NewPart) -> ReasonDraft:
    doubt, support = Doubt(bool(new.pattern.tied_to)), Support(Remark.NEW_PART, new.anomalies)
    return ReasonDraft(PlainRule([new.condition]), (), 0, doubt, lambda: support)


def in_order(drafts: Sequence[ReasonDraft]) -> list[ReasonDraft]:
    """The surest first, and each on columns of its own. Only the first may be chance."""
    chosen: list[ReasonDraft] = []
    for draft in sorted(drafts, key=lambda draft: draft.doubt):
        used = {name for earlier in chosen for name in earlier.columns}
        if not chosen or (draft.doubt < Doubt.BY_CHANCE and used.isdisjoint(draft.columns)):
            chosen.append(draft)
    return chosen

"""Rules that could be a row's reason. Like rows share one, with its counts and its evidence."""

import math
from collections.abc import Callable, Iterable, Sequence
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
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.boxes import FoundBox
from sapwood.reasons.evidence import Usual, UsualPart, as_written
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.rounding import RoundedSide, round_box, usual_beside
from sapwood.reasons.tuning import TUNING
from sapwood.reasons.words import HasPart, RarePart
from sapwood.rules.condition import Condition, term_text, tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule


class Doubt(IntEnum):
    GENERAL = 0
    MAY_NOT_RECUR = 1
    BY_CHANCE = 2


class Support(NamedTuple):
    usual: Usual
    focus: tuple[Condition, ...]  # the conditions on the term that `usual` is about
    anomalies: int | None  # those that the rule matches, if they are at hand


@dataclass(frozen=True, eq=False)
class ReasonDraft:
    rule: PlainRule
    box: Box  # without any parts of cells; empty for a rule from the summary
    matched: int  # normal rows
    doubt: Doubt
    support: Callable[[], Support]  # it takes counting, and only a row's first rule needs it

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tested_columns(*self.rule.conditions)

    @cached_property
    def terms(self) -> list[Condition]:
        """The first condition on each term."""
        first: dict[str, Condition] = {}
        for condition in self.rule.conditions:
            first.setdefault(term_text(condition), condition)
        return list(first.values())


class AnomalyIndex:
    """The anomalies, to count those that a reason matches."""

    def __init__(self, baseline: Baseline, table: Table) -> None:
        # Categories that no normal row has all share one code, so the anomalies need their own.
        self._encodings = [
            Encoding.fit(e.feature, table) if e.feature.categorical else e
            for e in baseline.encodings
        ]
        columns = [encoding.encode(table) for encoding in self._encodings]
        self.table, self._index = table, Index(columns, np.ones(table.height, dtype=bool))
        patterns = (search.pattern for search in baseline.searches)
        self.matchers = [Matcher(p, table.cells[p.names[0]]) for p in patterns]

    def count(self, box: Box, categories: dict[int, Any]) -> int:
        codes = {f: self._encodings[f].code_of(value) for f, value in categories.items()}
        return self._index.count(
            [(f, codes.get(f, low), codes.get(f, high)) for f, low, high in box]
        )


class Drafter:
    """For the rows of one table."""

    def __init__(
        self, baseline: Baseline, counts: BoxCounts, table: Table, anomalies: AnomalyIndex | None
    ) -> None:
        self._baseline, self._encodings, self._counts = baseline, baseline.encodings, counts
        self._table, self._anomalies = table, anomalies
        self._cells: dict[int, list[Any]] = {}
        self._drafts: dict[object, ReasonDraft] = {}

    def of_box(self, row: int, found: FoundBox) -> ReasonDraft:
        categories = {
            feature: self._cell(row, feature)
            for feature, low, _ in found.box
            if self._encodings[feature].categories is not None and not math.isnan(low)
        }
        if (key := (found, *categories.values())) not in self._drafts:
            parts = round_box(self._counts, self._baseline.reference, self._encodings, found.box)
            for part in parts:  # all new categories have one code, so the box cannot say which
                if (feature := part.side[0]) in categories:
                    part.conditions.append(_equal_to(part.encoding.feature, categories[feature]))
            rule = PlainRule(condition for part in parts for condition in part.conditions)
            narrow = any(_is_narrow(part.encoding.feature) for part in parts)
            doubt = Doubt(narrow) if found.real else Doubt.BY_CHANCE
            support = cache(partial(self._support, parts, categories))
            box = [part.side for part in parts]
            draft = ReasonDraft(rule, box, self._counts.within(box), doubt, support)
            self._drafts[key] = self._drafts.setdefault((rule, found.real), draft)
        return self._drafts[key]

    def of_part(self, part: RarePart) -> ReasonDraft:
        if part.condition not in self._drafts:
            rule, doubt = PlainRule([part.condition]), Doubt(bool(part.pattern.tied_to))
            support = partial(Support, UsualPart(part.matched), rule.conditions, part.anomalies)
            self._drafts[part.condition] = ReasonDraft(rule, (), part.matched, doubt, support)
        return self._drafts[part.condition]

    def joined(self, drafts: Sequence[ReasonDraft]) -> ReasonDraft:
        """One rule of those on some parts of cells and, last, perhaps one on a box."""
        if len(drafts) == 1:
            return drafts[0]
        if (key := tuple(drafts)) not in self._drafts:
            rule = PlainRule(condition for draft in drafts for condition in draft.rule.conditions)
            narrowest, box = min(drafts, key=lambda draft: draft.matched), drafts[-1].box
            matched, anomalies = narrowest.matched, None
            if matched:
                on_parts = [draft.rule.conditions[0] for draft in drafts if not draft.box]
                inside = self._baseline.texts.take(self._counts.normal.rows(box))
                matched = int(all_hold(on_parts, inside).sum())
            if self._anomalies:
                anomalies = int(all_hold(rule.conditions, self._anomalies.table).sum())
            support = partial(drafts[0].support()._replace, anomalies=anomalies)
            self._drafts[key] = ReasonDraft(rule, box, matched, narrowest.doubt, support)
        return self._drafts[key]

    def _support(self, parts: Sequence[RoundedSide], categories: dict[int, Any]) -> Support:
        box = [part.side for part in parts]
        anomalies = self._anomalies.count(box, categories) if self._anomalies else None
        return Support(*usual_beside(self._counts, parts, self._baseline.guard), anomalies)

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


def in_order(drafts: Iterable[ReasonDraft], after: ReasonDraft | None = None) -> list[ReasonDraft]:
    """The reason and its alternatives: the surest first, and each on columns of its own."""
    chosen = [after] if after else []
    used = set(after.columns if after else ())
    for draft in sorted(drafts, key=lambda draft: draft.doubt):
        if not chosen or (draft.doubt < Doubt.BY_CHANCE and used.isdisjoint(draft.columns)):
            chosen.append(draft)
            used.update(draft.columns)
    return chosen[: TUNING.most_rules]

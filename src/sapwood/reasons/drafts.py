"""Rules that could be a row's reason. Like rows share one, with its counts and its evidence."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from sapwood.base.table import Table
from sapwood.features.feature import Encoding, Feature
from sapwood.features.thresholds import condition_on
from sapwood.features.vocabulary import Matcher
from sapwood.kernels.index import Box, Index
from sapwood.reasons.baseline import Baseline
from sapwood.reasons.evidence import Usual, UsualPart, as_written
from sapwood.reasons.normal import BoxCounts
from sapwood.reasons.rounding import RoundedSide, round_box, usual_beside
from sapwood.reasons.tuning import TUNING
from sapwood.reasons.words import HasPart, RarePart
from sapwood.rules.condition import Condition, term_text, tested_columns
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule


class Support(NamedTuple):
    usual: Usual
    focus: tuple[Condition, ...]  # the conditions on the term that `usual` is about
    anomalies: int | None  # those that the rule matches, if they are at hand


@dataclass(frozen=True, eq=False)
class ReasonDraft:
    rule: PlainRule
    box: Box  # without any parts of cells; empty for a rule from the summary
    matched: int  # normal rows
    is_narrow: bool  # it may not recur, or is vague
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

    def of_box(self, row: int, found: Box) -> ReasonDraft:
        categories = {
            feature: self._cell(row, feature)
            for feature, low, _ in found
            if self._encodings[feature].categories is not None and not math.isnan(low)
        }
        if (key := (*found, *categories.values())) not in self._drafts:
            parts = round_box(self._baseline, self._counts, found)
            for part in parts:  # all new categories have one code, so the box cannot say which
                if (feature := part.side[0]) in categories:
                    part.conditions.append(_equal_to(part.encoding.feature, categories[feature]))
            rule = PlainRule(condition for part in parts for condition in part.conditions)
            narrow = any(_is_narrow(part.encoding.feature) for part in parts)
            support = cache(partial(self._support, parts, categories))
            box = [part.side for part in parts]
            draft = ReasonDraft(rule, box, self._counts.within(box), narrow, support)
            self._drafts[key] = self._drafts.setdefault(rule, draft)
        return self._drafts[key]

    def of_part(self, part: RarePart) -> ReasonDraft:
        if part not in self._drafts:
            rule, narrow = PlainRule([part.condition]), bool(part.pattern.tied_to)
            support = partial(Support, UsualPart(part.matched), rule.conditions, part.anomalies)
            draft = ReasonDraft(rule, (), part.matched, narrow, support)
            self._drafts[part] = self._drafts[rule] = draft
        return self._drafts[part]

    def joined(self, drafts: Sequence[ReasonDraft]) -> ReasonDraft:
        """One rule of those on some parts of cells and, last, perhaps one on a box."""
        rule = PlainRule(condition for draft in drafts for condition in draft.rule.conditions)
        if rule not in self._drafts:
            box, anomalies = drafts[-1].box, None
            on_parts = rule.conditions[: len(drafts) - bool(box)]
            inside = self._baseline.texts.take(self._counts.normal.rows(box))
            matched = int(all_hold(on_parts, inside).sum())
            if self._anomalies:
                anomalies = int(all_hold(rule.conditions, self._anomalies.table).sum())
            support = partial(drafts[0].support()._replace, anomalies=anomalies)
            self._drafts[rule] = ReasonDraft(rule, box, matched, False, support)
        return self._drafts[rule]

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


def in_order(drafts: Iterable[ReasonDraft], after: Sequence[ReasonDraft] = ()) -> list[ReasonDraft]:
    """The reason and its alternatives: general ones first, and each on columns of its own."""
    chosen: list[ReasonDraft] = []
    used: set[str] = set()
    for draft in (*after, *sorted(drafts, key=lambda draft: draft.is_narrow)):
        if used.isdisjoint(draft.columns):
            chosen.append(draft)
            used.update(draft.columns)
    return chosen[: TUNING.most_rules]

"""Covers the false alerts with rules, the largest first.

A draft of a few limits is grown until it is clear of true anomalies, and is kept if luck would
not have left it so clear. Every column is then closed around the draft's false alerts, so that
an alert that differs from them in any column does not match.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from sapwood.allow.columns import AlertColumn
from sapwood.allow.limits import (
    HIDING_COST,
    MOST,
    SURPRISE,
    Alerts,
    Limit,
    ListedValues,
    Side,
    gain,
)
from sapwood.rules.rule import PlainRule
from sapwood.stats.evidence import log_likelihood_ratio

Draft: TypeAlias = dict[tuple[str, int], Limit]  # by column, and by the sort of test

_MOST_HIDDEN = 0.005  # of the anomalies. It allows for wrong labels, where there are 200 or more
_FEWEST_ALERTS = 10
_SMALLEST_RULE = 0.005  # of the false alerts
_STARTS = 8
_NEARLY_ALL = 0.9  # luck seldom puts every anomaly among the few rows that such a limit leaves out
_OF_ONE_KIND = 0.8  # of the rules, at most
_LARGE_KIND = 0.1  # of the alerts around it


@dataclass(frozen=True)
class AllowSearch:
    columns: Sequence[AlertColumn]
    alerts: Alerts
    max_rules: int
    max_conditions: int  # of a draft; closing adds as many as it takes

    def rules(self) -> list[PlainRule]:
        """A rule for each kind of false alert, and lists of values for the kinds that are left.

        Two lists in one rule also let through pairings that were never seen, so they come last.
        """
        rules: list[PlainRule] = []
        left = self.alerts
        while len(rules) < self.max_rules and left.false and left.true:
            has_room = len(rules) < int(_OF_ONE_KIND * self.max_rules)
            limits = self._largest(left, lists=False) if has_room else None
            limits = limits or self._largest(left, lists=True)
            if not limits:
                break
            rules.append(_as_rule(limits))
            left = left.outside(limits)
        return rules

    def _largest(self, left: Alerts, *, lists: bool) -> list[Limit] | None:
        """The limits of the largest sound draft that can be closed."""
        starts = self._splits({}, left, lists=lists)[:_STARTS]
        grown = (self._grown(start, left, lists=lists) for start in starts)
        sound = [draft for draft in grown if draft and self._is_sound(draft, left)]
        for draft in sorted(sound, key=lambda draft: -_inside(draft, left).false.total):
            inside = _inside(draft, left)
            limits = self._closed(draft, inside if lists else self._of_one_kind(inside))
            if limits and self._is_large(left.false.within(limits)):
                return limits
        return None

    # Growing

    def _grown(self, draft: Draft, left: Alerts, *, lists: bool) -> Draft | None:
        for _ in range(2 * self.max_conditions):  # a step may only narrow an earlier limit
            if self._is_clear(_inside(draft, left), left):
                return draft
            if not (splits := self._splits(draft, left, lists=lists)):
                return None
            draft = splits[0]
        return None

    def _splits(self, draft: Draft, left: Alerts, *, lists: bool) -> list[Draft]:
        """The draft with one limit added or narrowed: first those beyond chance, and by gain."""
        inside, found = _inside(draft, left), []
        for key, limit in self._limits_for(inside, lists=lists):
            after = inside.within([limit])
            if not self._is_large(after.false) or after.true.total >= inside.true.total:
                continue
            choices = limit.choices + (draft[key].choices if key in draft else 0)
            split = draft | {key: limit._replace(choices=choices)}
            worth = gain(after.false.total, after.true.total, inside)
            if (
                worth > 0
                and sum(len(one.conditions) for one in split.values()) <= self.max_conditions
            ):
                found.append((self._stands_out(after, inside, [limit]), worth, split))
        return [split for *_, split in sorted(found, key=lambda entry: entry[:2], reverse=True)]

    def _limits_for(
        self, alerts: Alerts, *, lists: bool
    ) -> Iterator[tuple[tuple[str, int], Limit]]:
        for column in self._splitting:
            for at, limits in enumerate(column.splitters):
                offered = limits.split(alerts)
                if lists and isinstance(limits, ListedValues):
                    offered += limits.clear_values(alerts, self._most_evidence)
                yield from (((column.name, at), one) for one in offered if column.may_say(one))

    @cached_property
    def _splitting(self) -> list[AlertColumn]:
        """By name, so that the order of the columns has no say."""
        return sorted((c for c in self.columns if c.may_split), key=lambda column: column.name)

    # Judging

    def _is_large(self, false: Side) -> bool:
        enough = _SMALLEST_RULE * self.alerts.false.total
        return len(false) >= _FEWEST_ALERTS and false.total >= enough

    def _is_clear(self, inside: Alerts, left: Alerts) -> bool:
        """With those that earlier rules hide, next to no anomalies."""
        every = self.alerts.true.total
        hidden = every - left.true.total + inside.true.total
        return hidden <= _MOST_HIDDEN * every + 1e-9 and self._is_nearly_all_false(inside)

    def _is_nearly_all_false(self, inside: Alerts) -> bool:
        usual = self.alerts.false.total / self.alerts.true.total
        return inside.false.total >= max(HIDING_COST, 20 * usual) * inside.true.total

    def _is_sound(self, draft: Draft, left: Alerts) -> bool:
        """The draft stands out among the rows that are left, and so does each limit that it needs
        among the rows that the other limits keep."""
        inside = _inside(draft, left)
        for key, limit in draft.items():
            wider = left.within(draft[other] for other in draft if other != key)
            is_choosy = inside.false.total < _NEARLY_ALL * wider.false.total
            is_needed = is_choosy and not self._is_nearly_all_false(wider)
            if is_needed and not self._stands_out(inside, wider, [limit]):
                return False
        return self._stands_out(inside, left, list(draft.values()))

    def _stands_out(self, inside: Alerts, among: Alerts, limits: Sequence[Limit]) -> bool:
        """Whether anomalies are rarer inside than the best of so many limits would be by chance."""
        sorts = sum(len(column.splitters) for column in self._splitting)
        needed = math.log(sorts) + SURPRISE + sum(limit.choices for limit in limits)
        if all(limit.is_listed for limit in limits):
            needed = min(needed, self._most_evidence)
        return _evidence(inside, among) >= needed

    @cached_property
    def _most_evidence(self) -> float:
        """A few anomalies can prove nothing. So of named values, no more evidence is asked than
        a large kind of alert gives by being clear, and closing is what keeps the rule safe."""
        return _LARGE_KIND * len(self.alerts.true)

    # Closing

    def _of_one_kind(self, inside: Alerts) -> Alerts:
        """A rule for a scanner and a backup job would also let the scanner upload. Such a rule
        shows in that the limits around one of its values leave most of its other alerts out."""
        inside, parts = inside.only_false(), []
        for column in self._splitting:
            values = column.ladder[0] if column.ladder else None
            if isinstance(values, ListedValues) and (limit := values.commonest(inside.false, 1)):
                false = inside.false.where(limit.holds)
                share = false.total / inside.false.total
                if 2 * _LARGE_KIND <= share < 1 and self._is_large(false):
                    parts.append((share, column, limit))
        for _, column, limit in sorted(parts, key=lambda part: -part[0])[:_STARTS]:
            part, rest = inside.within([limit]), inside.outside([limit])
            others = (other.enclose(part) for other in self._splitting if other is not column)
            limits = list(filter(None, others))
            own, alike = (
                some.within(limits).false.total / some.false.total for some in (part, rest)
            )
            if alike < MOST * own:
                return self._of_one_kind(part)
        return inside

    def _closed(self, draft: Draft, inside: Alerts) -> list[Limit] | None:
        """A limit on every column, or None if the target can express none on one of them."""
        inside, limits, with_values = inside.only_false(), {}, []
        for column in self.columns:
            limits[column.name] = presence = column.presence(inside)
            inside = inside.within([presence])
            if presence.conditions[0].op == "is present":
                with_values.append(column)
            elif not column.may_say(presence):
                return None
        for column in with_values:
            limit = column.close(self._with_neighbours(inside, draft, column.name))
            if not (limit and column.may_say(limit)):
                return None
            limits[column.name], inside = limit, inside.within([limit])
        # A message that is named whole already says what the fields inside it are.
        whole = [c for c in with_values if limits[c.name].conditions[0].op == "in"]
        closed = [limits[c.name] for c in self.columns if not any(map(c.lies_within, whole))]
        # Closing nearly always implies the draft, but it must let no further anomaly through.
        hidden = self.alerts.true.within(closed)
        return closed + [limit for limit in draft.values() if not limit.holds(hidden.rows).all()]

    def _with_neighbours(self, inside: Alerts, draft: Draft, name: str) -> Alerts:
        """A rule's false alerts, and the anomalies that a range rounded outwards could take in."""
        others = (draft[key] for key in draft if key[0] != name)
        return Alerts(inside.false, self.alerts.true.within(others))


def _as_rule(limits: Sequence[Limit]) -> PlainRule:
    """Values come first, since they say which alerts the rule is about, and gaps come last."""

    def place(limit: Limit) -> tuple[bool, bool]:
        return limit.conditions[0].op == "is missing", not limit.is_listed

    conditions = (c for limit in sorted(limits, key=place) for c in limit.conditions)
    return PlainRule(dict.fromkeys(conditions))


def _inside(draft: Draft, alerts: Alerts) -> Alerts:
    return alerts.within(draft.values())


def _evidence(inside: Alerts, among: Alerts) -> float:
    """The log likelihood ratio, in sampled rows, for anomalies being rarer inside."""
    true = np.array([len(inside.true), len(among.true)])
    rows = true + np.array([len(inside.false), len(among.false)])
    if not 0 < (rate := true[1] / rows[1]) < 1:
        return 0.0
    within, beyond = log_likelihood_ratio(np.diff(true, prepend=0), np.diff(rows, prepend=0), rate)
    return float(beyond - within)

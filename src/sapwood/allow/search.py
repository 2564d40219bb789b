"""Covers the false alerts with rules, the largest first.

A rule is grown until it is clear of true anomalies. It is then closed around its false alerts,
so that an alert unlike them does not match. It is kept if luck would not have left it so clear.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from sapwood.allow.aspects import Aspect, Says
from sapwood.allow.limits import HIDING_COST, SURPRISE, Alerts, Limit, ListedValues, gain
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule
from sapwood.stats.evidence import log_likelihood_ratio

Draft: TypeAlias = dict[int, Limit]  # by the aspect's position

_MOST_HIDDEN = 0.005  # of the anomalies. It allows for wrong labels, where there are 200 or more
_FEWEST_ALERTS = 10
_SMALLEST_RULE = 0.005  # of the false alerts
_STARTS = 8
_TELLING = 0.1  # a further limit must rule out this share of the true or of the false alerts
_NEARLY_ALL = 0.9  # luck seldom puts every anomaly among the few rows that such a limit leaves out
_OF_ONE_KIND = 0.8  # of the rules, at most


@dataclass(frozen=True)
class AllowSearch:
    aspects: Sequence[Aspect]
    alerts: Alerts
    max_rules: int
    max_conditions: int
    allows: Callable[[Condition], bool]
    lists: bool = False

    def rules(self) -> list[PlainRule]:
        """A rule for each kind of false alert, and lists of values for the kinds that are left.

        Two lists in one rule also let through pairings that were never seen, so they come last.
        """
        drafts: list[Draft] = []
        left, listing = self.alerts, replace(self, lists=True)
        while len(drafts) < self.max_rules and left.false.any() and left.true.any():
            has_room = len(drafts) < int(_OF_ONE_KIND * self.max_rules)
            largest = self._largest(left) if has_room else None
            draft = self._of_one_kind(largest, left) if largest else listing._largest(left)
            if not draft:
                break
            drafts.append(draft)
            left = left.take(~np.isin(left.rows, _inside(draft, left).rows))
        return list(map(self._as_rule, drafts))

    def _as_rule(self, draft: Draft) -> PlainRule:
        """Values come first, since they say which alerts the rule is about."""
        order = sorted(
            draft, key=lambda at: (not isinstance(self.aspects[at].limits, ListedValues), at)
        )
        return PlainRule(condition for at in order for condition in draft[at].conditions)

    def _largest(self, left: Alerts) -> Draft | None:
        grown = (self._grown(start, left) for start in self._splits({}, left)[:_STARTS])
        closed = [rule for draft in grown if draft and (rule := self._closed(draft, left))]
        sound = [draft for draft in closed if self._is_sound(draft, left)]
        return max(sound, key=lambda draft: _inside(draft, left).false.sum(), default=None)

    def _splits(self, draft: Draft, left: Alerts) -> list[Draft]:
        """The draft with one limit added or narrowed, from the most gainful."""
        inside, found = _inside(draft, left), []
        for at, aspect in enumerate(self.aspects):
            if aspect.says == Says.HOUR and not draft:  # an attacker can wait for an hour
                continue
            for limit in aspect.limits.split(inside, lists=self.lists):
                after, split = inside.within([limit]), self._with(draft, at, limit)
                if split and self._is_large(after) and after.true.sum() < inside.true.sum():
                    found.append((gain(after.false.sum(), after.true.sum(), inside), split))
        return [split for worth, split in sorted(found, key=lambda pair: -pair[0]) if worth > 0]

    def _with(self, draft: Draft, at: int, limit: Limit) -> Draft | None:
        """The limit in place of any of its sort, if there is room and none of those is tighter."""
        column, says, _ = self.aspects[at]
        rivals = [n for n in draft if self.aspects[n][:2] == (column, says)]
        is_listed = any(self.aspects[n][:2] == (column, Says.VALUE) for n in draft)
        if any(n < at for n in rivals) or (is_listed and says != Says.VALUE):
            return None
        if says == Says.VALUE:
            rivals = [n for n in draft if self.aspects[n].column == column]
        choices = limit.choices + sum(draft[n].choices for n in rivals)
        joined = {n: draft[n] for n in draft if n == at or n not in rivals}
        joined[at] = limit._replace(choices=choices)
        size = sum(len(each.conditions) for each in joined.values()) + len(self._open_ends(joined))
        fits = size <= self.max_conditions and all(map(self.allows, limit.conditions))
        return joined if fits else None

    def _open_ends(self, draft: Draft) -> set[str]:
        """The columns in which anything may follow a beginning, for want of a composition."""
        said = {self.aspects[at][:2] for at in draft}
        begun = {column for column, says in said if says == Says.BEGINNING}
        return {column for column in begun if (column, Says.COMPOSITION) not in said}

    def _grown(self, draft: Draft, left: Alerts) -> Draft | None:
        for _ in range(2 * self.max_conditions):
            if self._is_clear(_inside(draft, left), left):
                return draft
            if not (splits := self._splits(draft, left)):
                return None
            draft = splits[0]
        return None

    def _closed(self, draft: Draft, left: Alerts) -> Draft | None:
        """With its columns limited as tightly as they can be, and then those that tell the most."""
        inside, ranked = _inside(draft, left), []
        used = {self.aspects[at].column for at in draft}
        for at, (column, says, limits) in enumerate(self.aspects):
            if at in draft:
                continue
            if limit := limits.enclose(self._with_neighbours(inside, draft, at)):
                kept, every = self.alerts.within([limit]), self.alerts
                shares = kept.true.sum() / every.true.sum(), kept.false.sum() / every.false.sum()
                ruled_out = 1 - min(shares)
                if column in used or says == Says.COMPOSITION or ruled_out >= _TELLING:
                    is_open_text = says == Says.COMPOSITION
                    rank = (says == Says.LENGTH, column not in used, not is_open_text, -ruled_out)
                    ranked.append((rank, at, limit))
        for _, at, limit in sorted(ranked, key=lambda entry: entry[:2]):
            draft = self._tightened(draft, at, limit, left)
        for at in list(draft):  # each may now keep more than the others leave it
            around = self._with_neighbours(_inside(draft, left), draft, at)
            if limit := self.aspects[at].limits.enclose(around):
                draft = self._tightened(draft, at, limit, left)
        return None if self._open_ends(draft) else draft

    @cached_property
    def _true(self) -> Alerts:
        return self.alerts.take(self.alerts.true > 0)

    def _with_neighbours(self, inside: Alerts, draft: Draft, at: int) -> Alerts:
        """A rule's false alerts, and the anomalies that a range rounded outwards could take in."""
        beside = self._true.within([draft[n] for n in draft if n != at])
        false = inside.take(inside.false > 0)
        return Alerts._make(np.r_[one, other] for one, other in zip(false, beside, strict=True))

    def _tightened(self, draft: Draft, at: int, limit: Limit, left: Alerts) -> Draft:
        """Unless the limit repeats another, as a signature's number repeats its name."""
        tighter, rows = self._with(draft, at, limit), self.alerts.rows
        if not tighter or _inside(tighter, left).true.sum() > _inside(draft, left).true.sum():
            return draft
        if at in draft:
            return tighter
        kept = limit.holds(rows)
        is_twin = any(np.array_equal(kept, tighter[n].holds(rows)) for n in tighter if n != at)
        return draft if is_twin else tighter

    def _of_one_kind(self, draft: Draft, left: Alerts) -> Draft:
        """A rule for a scanner and a backup job would also let the scanner upload. Such a rule
        shows in that the limits closed around one of its values leave its other alerts out."""
        inside, kinds = _inside(draft, left), []
        for at, (column, says, limits) in enumerate(self.aspects):
            if not isinstance(limits, ListedValues) or says != Says.VALUE or limits.op != "in":
                continue
            limit = limits.commonest(inside)
            part = limit and self._with(draft, at, limit)
            if not part or not self._is_large(_inside(part, left)):
                continue
            if (part := self._closed(part, left)) and self._is_sound(part, left):
                others = [part[n] for n in part if self.aspects[n].column != column]
                kept, alike = _inside(part, left).false.sum(), inside.within(others).false.sum()
                if alike - kept <= (inside.false.sum() - kept) / 2:
                    kinds.append((kept, part))
        return max(kinds, key=lambda kind: kind[0])[1] if kinds else draft

    def _is_large(self, inside: Alerts) -> bool:
        enough = _SMALLEST_RULE * self.alerts.false.sum()
        rows = int(np.count_nonzero(inside.false))
        return rows >= _FEWEST_ALERTS and bool(inside.false.sum() >= enough)

    def _is_clear(self, inside: Alerts, left: Alerts) -> bool:
        """With those that earlier rules hide, next to no anomalies."""
        every = self.alerts.true.sum()
        hidden = every - left.true.sum() + inside.true.sum()
        return hidden <= _MOST_HIDDEN * every + 1e-9 and self._is_nearly_all_false(inside)

    def _is_nearly_all_false(self, inside: Alerts) -> bool:
        usual = self.alerts.false.sum() / self.alerts.true.sum()
        return bool(inside.false.sum() >= max(HIDING_COST, 20 * usual) * inside.true.sum())

    def _is_sound(self, draft: Draft, left: Alerts) -> bool:
        """The rule stands out among the rows that are left, and so does each limit that it needs
        among the rows that the other limits keep."""
        inside, picking = _inside(draft, left), math.log(len(self.aspects)) + SURPRISE
        if _evidence(inside, left) < picking + sum(limit.choices for limit in draft.values()):
            return False
        for at, limit in draft.items():
            wider = left.within([draft[n] for n in draft if n != at])
            is_choosy = inside.false.sum() < _NEARLY_ALL * wider.false.sum()
            is_needed = is_choosy and not self._is_nearly_all_false(wider)
            if is_needed and _evidence(inside, wider) < picking + limit.choices:
                return False
        return self._is_large(inside)


def _inside(draft: Draft, alerts: Alerts) -> Alerts:
    return alerts.within(list(draft.values()))


def _evidence(inside: Alerts, among: Alerts) -> float:
    """The log likelihood ratio, in sampled rows, for anomalies being rarer inside."""
    true = np.array([np.count_nonzero(inside.true), np.count_nonzero(among.true)])
    rows = np.array([len(inside.rows), len(among.rows)])
    if not 0 < (rate := true[1] / rows[1]) < 1:
        return 0.0
    within, beyond = log_likelihood_ratio(np.diff(true, prepend=0), np.diff(rows, prepend=0), rate)
    return float(beyond - within)

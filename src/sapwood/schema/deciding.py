"""Decides each column's role and tier. The first test that its values pass gives the decision."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from http import HTTPStatus

import numpy as np

from sapwood.base.errors import InputError
from sapwood.base.options import Options, as_names
from sapwood.base.table import TIME_KINDS
from sapwood.base.words import option
from sapwood.features.feature import Numbering, Tie
from sapwood.schema.clock import Chronology
from sapwood.schema.facts import ENOUGH_ROWS, JUDGED_ROWS, NEARLY_ALL, Facts, Glance
from sapwood.schema.hints import Hint
from sapwood.schema.keys import Sign
from sapwood.schema.roles import Decision, Flaw, Role, as_told
from sapwood.schema.sentinels import find_sentinels
from sapwood.stats.sampling import sampled

_TYPING = {"categorical": Role.CATEGORY, "numeric": Role.NUMBER, "text": Role.TEXT}
_MANY_CODES = 100  # a list from among more is a list of entities
_YEARS, _FEW_YEARS = (1950, 2100), 5  # more, in no order, are years of birth or of manufacture
_WEEKS = 53
_EPHEMERAL_PORTS = (32_768, 65_535)
_WELL_KNOWN_PORTS = (22, 53, 80, 443, 445, 3389)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WRITTEN_PERIODS = {
    Tie.TIMES: f"{_MONTH}|spring|summer|autumn|fall|winter|q[1-4]",
    Tie.DATES: rf"(fy ?)?(19|20)\d\d[-/ ]?([01]\d|[qh][1-4]|w\d\d)|(q[1-4]|{_MONTH})[-/ ]20\d\d",
}
_DOMAIN = r"^\S+\.([\w-]+\.[A-Za-z]{2,})\.?$"  # the last two labels of a longer name
_FEW_DOMAINS = 2
_CALENDAR = "it names periods of the calendar"


@dataclass(frozen=True)
class Decider:
    """All that bears on a column's role, besides the column itself."""

    glance: Glance
    options: Options
    clock: str | None
    event_type: str | None
    keys: Mapping[str, Sign]
    all_normal: bool  # then a constant is worth keeping, as a new row may differ from it
    guess_codes: bool

    def decide(self, facts: Facts) -> Decision:
        is_kept = facts.name in as_names(self.options["keep"])
        if facts.column.kind == "other":
            return Decision(Flaw.UNUSABLE, "no rule can test it")
        if not is_kept and (flaw := self._flaw(facts)):
            return flaw
        decision = self._as_typed(facts) or self._by_values(facts)
        if not is_kept:
            return decision
        reason = f"{decision.reason}; an option keeps it"
        return replace(decision, reason=reason, tied_to=None)

    @cached_property
    def chronology(self) -> Chronology | None:
        return Chronology(self.glance.table.cells[self.clock]) if self.clock else None

    # Columns that are left out

    def _flaw(self, facts: Facts) -> Decision | None:
        if not facts.values.count():
            return Decision(Flaw.EMPTY, "it has no values", "keep")
        if facts.is_constant and not self.all_normal:
            return Decision(Flaw.CONSTANT, "it has one value", "keep")
        if typed_as(facts, self.options) or facts.name == self.clock:
            return None
        if facts.column.kind == "text":
            return self._flaw_of_strings(facts)
        if facts.column.kind == "number" and facts.values.count() >= ENOUGH_ROWS:
            return self._flaw_of_numbers(facts)
        return None

    def _flaw_of_strings(self, facts: Facts) -> Decision | None:
        if facts.content == "addresses":
            return None
        if facts.content == "identifiers" and not self.glance.repeats(facts.name):
            return Decision(Flaw.UNIQUE_IDENTIFIERS, "each row has a code of its own", "keep")
        # A pseudonym is a hash too, and still says who a row is about.
        is_pseudonym = self.keys.get(facts.name) in (Sign.ACTORS, Sign.THINGS, Sign.TOLD)
        if facts.look_random and not (is_pseudonym and facts.recur):
            return Decision(Flaw.IDENTIFIERS, "it holds GUIDs, hashes or tokens", "keep")
        if len(facts.counts) < ENOUGH_ROWS:
            return None
        flaw = self._transient(facts)
        return flaw if flaw and facts.are_codes else None

    def _flaw_of_numbers(self, facts: Facts) -> Decision | None:
        if facts.is_whole and self._are_row_numbers(facts):
            return Decision(Flaw.ROW_NUMBERS, "each row has a number of its own", "keep")
        if self._grows(facts) and self.chronology and self.chronology.is_repeated_by(facts):
            return Decision(Flaw.SECOND_CLOCK, "it keeps step with the clock", "keep")
        # A slow reading never returns either, so here the name must choose.
        return self._transient(facts) if Hint.ID in facts.hints and facts.is_whole else None

    def _transient(self, facts: Facts) -> Decision | None:
        # A table may be sorted by its customers, who do return.
        if Hint.ACTOR in facts.hints or not facts.never_return:
            return None
        return Decision(Flaw.IDENTIFIERS, "each value marks a few neighbouring rows", "keep")

    def _are_row_numbers(self, facts: Facts) -> bool:
        """All different is not enough, as measurements can be too."""
        span = float(facts.ordered[-1]) - float(facts.ordered[0]) + 1
        is_dense = NEARLY_ALL * self.glance.rows <= span <= self.glance.rows / NEARLY_ALL
        if not (is_dense or (Hint.SERIAL in facts.hints and facts.is_flat)):
            return False
        return facts.values.n_unique() >= NEARLY_ALL * facts.values.count()

    # Columns that are used

    def _as_typed(self, facts: Facts) -> Decision | None:
        role, kind = typed_as(facts, self.options), facts.column.kind
        if role == Role.CATEGORY and kind in TIME_KINDS:
            raise InputError(
                f"{facts.name!r} holds times, which cannot be {option('categorical')}."
            )
        if role is None or kind not in ("number", "text"):
            return None
        is_entity = role == Role.CATEGORY and kind == "number"
        return replace(as_told(role), tied_to=self._tie_of_codes(facts) if is_entity else None)

    def _by_values(self, facts: Facts) -> Decision:
        match facts.column.kind:
            case "list":
                return Decision(Role.LIST, "its cells are lists")
            case "boolean":
                return Decision(Role.CATEGORY, "it is true or false")
            case "text":
                return self._of_strings(facts)
            case "number":
                return self._of_numbers(facts)
            case "time":
                reason = "it holds times, of which only hours and weekdays recur"
                return Decision(Role.TIME, reason, "keep", Tie.DATES)
        return Decision(Role.TIME, "its numbers are Unix times", "numeric", Tie.DATES)

    def _is_entity(self, facts: Facts) -> bool:
        return facts.name in self.keys and self.keys[facts.name].is_sure

    def _tie_of_codes(self, facts: Facts) -> Tie | None:
        is_passing = Hint.FINGERPRINT in facts.hints or len(facts.counts) > _MANY_CODES
        return Tie.VALUES if is_passing or self._is_entity(facts) else None

    def _of_strings(self, facts: Facts) -> Decision:
        if facts.content == "addresses":
            return Decision(Role.ADDRESS, "it holds IP addresses", "keep", Tie.ADDRESSES)
        if facts.content == "text":
            decision = Decision(Role.TEXT, "most of its values are new", "categorical")
        else:
            decision = Decision(Role.CATEGORY, "its values repeat", "text")
        for tie, form in _WRITTEN_PERIODS.items():
            if facts.distinct.str.contains(f"(?i)^(?:{form})$").all():
                return Decision(decision.role, _CALENDAR, "keep", tie)
        if self._are_few_domains(facts):
            reason = "the anomalies share a domain or two, so only the shape of a name is general"
            return Decision(decision.role, reason, "keep", Tie.SOURCES)
        if Hint.FINGERPRINT in facts.hints:
            return Decision(
                decision.role, "its name is that of a fingerprint or a process", "keep", Tie.VALUES
            )
        is_long_list = decision.role == Role.CATEGORY and len(facts.counts) > _MANY_CODES
        if self._is_entity(facts) or (is_long_list and facts.are_codes):
            return Decision(decision.role, "its values name entities", "keep", Tie.VALUES)
        return decision

    def _are_few_domains(self, facts: Facts) -> bool:
        """Test for names whose anomalies have so few domains that any word is an accident."""
        odd = self.glance.flagged.cells[facts.name].filter(self.glance.flags).drop_nulls()
        if odd.n_unique() < ENOUGH_ROWS:
            return False
        domains = sampled(odd, JUDGED_ROWS).str.extract(_DOMAIN)
        largest = domains.drop_nulls().unique_counts().top_k(_FEW_DOMAINS)
        return bool(largest.sum() >= NEARLY_ALL * len(domains))

    def _of_numbers(self, facts: Facts) -> Decision:
        if facts.name == self.clock:
            return Decision(Role.NUMBER, "it is the clock", "keep", Tie.DATES)
        if holds_years(facts):
            return Decision(Role.NUMBER, _CALENDAR, "keep", Tie.DATES)
        if Hint.SEASON in facts.hints and facts.lie_within(0, _WEEKS):
            return Decision(Role.NUMBER, _CALENDAR, "keep", Tie.TIMES)
        if self.guess_codes and facts.is_whole and (code := self._of_codes(facts)):
            return code
        if self._grows(facts):
            return Decision(Role.NUMBER, "it only grows", "keep", Tie.GROWTH)
        if self.guess_codes and (sentinels := find_sentinels(facts.values)):
            reason = "it is an amount, with a code for a missing reading"
            return Decision(Role.NUMBER, reason, "numeric", sentinels=sentinels)
        return Decision(Role.NUMBER, "it is an amount", "categorical")

    def _of_codes(self, facts: Facts) -> Decision | None:
        """Decide on whole numbers that name something. None if they are amounts."""
        if _are_ports(facts):
            is_high = np.median(facts.ordered) >= _EPHEMERAL_PORTS[0]
            if is_high or Hint.SOURCE in facts.hints:
                reason = "it holds ports that a client picks anew each time"
                return Decision(Role.NUMBER, reason, "numeric", Tie.PORTS, Numbering.PORT)
            return Decision(Role.NUMBER, "it holds ports", "numeric", numbering=Numbering.PORT)
        if Hint.STATUS in facts.hints or _are_http_statuses(facts):
            return Decision(Role.NUMBER, "it holds statuses", "numeric", numbering=Numbering.STATUS)
        code = Decision(Role.CATEGORY, "", "numeric", numbering=Numbering.CODE)
        if facts.name == self.event_type:
            return replace(code, reason="its numbers name types of event")
        if self._is_entity(facts):
            return replace(code, reason="its numbers name entities", tied_to=Tie.VALUES)
        if facts.hints & {Hint.ID, Hint.CODE} and facts.recur:
            reason = "its whole numbers recur, and its name is that of a code"
            return replace(code, reason=reason, tied_to=self._tie_of_codes(facts))
        if facts.hints & {Hint.SERIAL, Hint.ID, Hint.FINGERPRINT} and not facts.recur:
            reason = "its whole numbers seldom recur, and its name is that of an identifier"
            return Decision(Role.NUMBER, reason, "numeric", Tie.VALUES)
        repeat = 2 * len(facts.counts) <= len(facts.present)
        if repeat and self.glance.labels_tell_apart(facts.name):
            reason = "it is an amount, but the anomalies follow single values of it"
            return Decision(Role.NUMBER, reason, "numeric", numbering=Numbering.CODE)
        return None

    def _grows(self, facts: Facts) -> bool:
        """Test for an odometer, or a serial number with gaps."""
        if facts.values.count() < ENOUGH_ROWS:
            return False
        if self.chronology:
            return self.chronology.grows(facts.values)
        return facts.is_whole and facts.is_flat and not facts.recur and facts.values.is_sorted()


def typed_as(facts: Facts, options: Options) -> Role | None:
    """Give the role that `categorical=`, `numeric=` or `text=` gives a column, if any does."""
    for keyword, role in _TYPING.items():
        if facts.name in as_names(options.get(keyword)):
            return role
    return None


def holds_years(facts: Facts) -> bool:
    """Test for the years of the rows themselves, which are few or in order."""
    if not facts.lie_within(*_YEARS):
        return False
    return bool(np.ptp(facts.ordered) < _FEW_YEARS) or facts.is_sorted or Hint.YEAR in facts.hints


def _are_ports(facts: Facts) -> bool:
    if not facts.lie_within(0, _EPHEMERAL_PORTS[1]):
        return False
    if Hint.PORT in facts.hints:
        return True
    # Well-known ports are spikes: each has more rows than all the numbers beside them together.
    at, before, after = (
        np.isin(facts.ordered, np.add(_WELL_KNOWN_PORTS, step)) for step in (0, -1, 1)
    )
    _, rows = np.unique(facts.ordered[at], return_counts=True)
    return bool(np.count_nonzero(rows > before.sum() + after.sum() + 2) > 2)


def _are_http_statuses(facts: Facts) -> bool:
    if not facts.lie_within(0, max(HTTPStatus)) or HTTPStatus.OK not in facts.ordered:
        return False
    distinct = np.unique(facts.ordered)
    # Settings such as 100, 200 and 500 are all statuses too, but only round ones.
    return bool(np.isin(distinct, list(HTTPStatus)).mean() >= 0.8 and np.any(distinct % 100))

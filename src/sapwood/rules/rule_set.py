"""Found rules as a plain value, with all that is known of where they came from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.notes import Note
from sapwood.base.secrets import Guard
from sapwood.base.source import Source
from sapwood.base.table import Column, as_number
from sapwood.read.spelling.decide import Conventions
from sapwood.rules.alert_rates import AlertRates
from sapwood.rules.condition import Condition, tested_columns, window_of
from sapwood.rules.label_choice import LabelChoice
from sapwood.rules.measures import HeldOut, Stats, Tally
from sapwood.rules.profile import Profile
from sapwood.rules.rule import PlainRule
from sapwood.rules.tree import Field

_NAME_TAKEN = "name of the result"


@dataclass(frozen=True)
class Origin:
    """What reading new data takes from the data that rules were found on."""

    labels: LabelChoice | None = None
    conventions: Conventions = field(default_factory=Conventions)
    path: Path | None = None
    profiles: Mapping[str, Profile] = field(default_factory=dict)  # of the columns that rules use
    noted: frozenset[tuple[str, str]] = frozenset()  # the topic and column of each note on reading
    ignored: frozenset[str] = frozenset()  # columns that were kept from the search
    clock: str | None = None  # the column that says when a row happened
    bursts: Mapping[tuple[Condition, ...], float] = field(default_factory=dict)  # size, by rule
    is_allow_list: bool = False  # its rules say which alerts are safe to suppress
    alerts: AlertRates | None = None  # their entity and their rate, if the data had one and a clock
    rows: Any = field(default=None, compare=False, repr=False)  # that `Population`, to draw on
    guard: Guard = field(default=Guard(), compare=False, repr=False)  # of what a plot may name

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no rows, nor the names of the columns that were kept unmasked."""
        return vars(self) | {"rows": None, "guard": replace(self.guard, kept=())}

    @property
    def names_taken(self) -> list[str]:
        """The data's columns that have a name such as `rule`, which SQL gives its result."""
        return [column for topic, column in self.noted if topic == _NAME_TAKEN]

    def with_names_taken(self, columns: Iterable[str]) -> "Origin":
        taken = (name for name in columns if name.casefold().replace("sapwood_", "") == "rule")
        return replace(self, noted=self.noted | {(_NAME_TAKEN, name) for name in taken})

    def plus(self, other: "Origin") -> "Origin":
        """For rules of both origins in one set. Where they differ, this one counts."""
        return Origin(
            self.labels or other.labels,
            self.conventions.over(other.conventions),
            self.path or other.path,
            {**other.profiles, **self.profiles},
            self.noted | other.noted,
            self.ignored | other.ignored,
            self.clock or other.clock,
            {**other.bursts, **self.bursts},
            self.is_allow_list or other.is_allow_list,
            self.alerts or other.alerts,
            guard=self.guard,
        )


class MeanScores(NamedTuple):
    """Each is None where no such row has a score."""

    matched: float | None
    others: float | None


@dataclass(frozen=True)
class PlainRuleSet:
    rules: Sequence[PlainRule]
    origin: Origin = field(default_factory=Origin)
    notes: Sequence[Note] = ()
    held_out: HeldOut | None = None
    together: Stats | None = None  # of all the rules as one, where they were last measured
    tally: Tally | None = field(default=None, compare=False)  # of the rules, in this order
    mean_scores: Mapping[PlainRule, MeanScores] = field(default_factory=dict)


def require_detecting(saved: PlainRuleSet, action: str) -> PlainRuleSet:
    if saved.origin.is_allow_list:
        raise InputError(
            f"These rules are an allow-list, and {action} is for rules that detect. To see what "
            "they hide in new data, use measure, or sapwood apply with --label."
        )
    return saved


def columns_needed(fields: Iterable[Field]) -> dict[str, Column]:
    """How to read each column, and those that derived ones come from.

    Only words go as codes here: they must not sway the typing.
    """
    needed: dict[str, Column] = {}
    for read in fields:
        known = needed.get(read.name, read.column)
        words = [c for c in (*known.missing, *read.column.missing) if as_number(c) is None]
        kind = read.column.kind if known.kind == "other" else known.kind
        codes = () if kind == "text" else tuple(dict.fromkeys(words))
        unit = known.source.unit or read.column.source.unit
        needed[read.name] = Column(kind, codes, source=Source(unit=unit))
        if extract := read.column.source.extract:
            needed[extract.column] = Column("text")
        for part in read.column.source.derived_from:
            needed.setdefault(part, Column("time"))
    return needed


def by_column(conditions: Iterable[Condition]) -> dict[str, list[Condition]]:
    readers: dict[str, list[Condition]] = {}
    for condition in conditions:
        for name in tested_columns(condition):
            readers.setdefault(name, []).append(condition)
    return readers


def on_raw_columns(conditions: Iterable[Condition]) -> Iterator[Condition]:
    """A condition on a window gives way to what it asks of each column that it is made from."""
    for condition in conditions:
        if (window := window_of(condition)) is None:
            yield condition
            continue
        yield from window.where
        for operand in filter(None, (window.of, window.per, window.time)):
            kind, missing = operand.column.kind, [operand.column.missing]
            yield Condition(operand.name, "is present", kind=kind, missing=missing)
        if window.of and window.statistic.in_column_units:
            yield Condition(window.of.name, ">", 0, missing=[window.of.column.missing])

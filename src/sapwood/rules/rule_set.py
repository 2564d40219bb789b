"""Found rules as a plain value, with all that is known of where they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sapwood.base.notes import Note
from sapwood.base.options import Options
from sapwood.base.table import Column, as_number
from sapwood.read.reader import Reader
from sapwood.read.spelling.decide import Conventions
from sapwood.rules.condition import Condition, fields_read, tested_columns
from sapwood.rules.label_choice import LabelChoice
from sapwood.rules.measures import HeldOut
from sapwood.rules.profile import Profile
from sapwood.rules.rule import PlainRule, conditions_in


@dataclass(frozen=True)
class Origin:
    """What reading new data takes from the data that rules were found on."""

    labels: LabelChoice | None = None
    conventions: Conventions = field(default_factory=Conventions)
    path: Path | None = None
    cased: frozenset[str] = frozenset()  # columns with values that differ only by case
    profiles: Mapping[str, Profile] = field(default_factory=dict)  # of the columns that rules use
    noted: frozenset[str] = frozenset()  # digests of the notes that the data drew
    ignored: frozenset[str] = frozenset()  # columns that were kept from the search
    clock: str | None = None  # the column that says when a row happened
    bursts: Mapping[tuple[Condition, ...], float] = field(default_factory=dict)  # size, by rule


@dataclass(frozen=True)
class PlainRuleSet:
    rules: Sequence[PlainRule]
    origin: Origin = field(default_factory=Origin)
    notes: Sequence[Note] = ()
    held_out: HeldOut | None = None


def columns_needed(conditions: Iterable[Condition]) -> dict[str, Column]:
    """How to read each column. Only words go as codes here: they must not sway the typing."""
    needed: dict[str, Column] = {}
    for condition in conditions:
        for read in fields_read(condition):
            name, column = read.name, read.column
            known = needed.get(name, column)
            words = [c for c in (*known.missing, *column.missing) if as_number(c) is None]
            kind = column.kind if known.kind == "other" else known.kind
            needed[name] = Column(kind, () if kind == "text" else tuple(dict.fromkeys(words)))
    return needed


def by_column(conditions: Iterable[Condition]) -> dict[str, list[Condition]]:
    readers: dict[str, list[Condition]] = {}
    for condition in conditions:
        for name in tested_columns(condition):
            readers.setdefault(name, []).append(condition)
    return readers


def saved_reader(saved: PlainRuleSet, options: Options) -> Reader:
    """The one way in which new data is read for rules that already exist."""
    needed = columns_needed(conditions_in(saved.rules))
    return Reader.from_columns(needed, options, saved.origin.conventions)

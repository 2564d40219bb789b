"""A call's options, and how they say that its columns are to be read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from fnmatch import fnmatchcase
from itertools import chain, combinations
from typing import Any, cast

from sapwood.base.errors import InputError, require_columns
from sapwood.base.options import COLUMN_LISTS, NAMING_A_COLUMN, Options, as_names, missing_codes
from sapwood.base.running import Run
from sapwood.base.secrets import Guard
from sapwood.base.words import option
from sapwood.read.names import match_names
from sapwood.read.reader import Reader
from sapwood.read.spelling.decide import Expected
from sapwood.rules.condition import fields_read
from sapwood.rules.rule import PlainRule, conditions_in
from sapwood.rules.rule_set import PlainRuleSet, columns_needed
from sapwood.schema.roles import Flaw, Role


class Purpose(Enum):
    RULES = auto()
    FOREST = auto()  # it needs every row in memory, and guesses no codes
    BASELINE = auto()  # every row is normal
    UNCOVERED = auto()  # only the rows that the saved rules do not match


@dataclass(frozen=True)
class Request:
    options: Options
    saved: PlainRuleSet = field(default_factory=lambda: PlainRuleSet(()))  # rules to work on
    purpose: Purpose = Purpose.RULES
    row_numbers: Sequence[str] = ()  # the columns of a saved index
    guard: Guard = field(default_factory=Guard)
    where: PlainRule | None = None  # the rows to search among

    @property
    def run(self) -> Run:
        return Run.of(self.options)

    @property
    def aside(self) -> dict[str, Role | Flaw]:
        """The columns that are never features, each with its role."""
        options = self.options
        roles = [
            (options["group"], Role.GROUP),
            (options["check"], Role.CHECK),
            (options["id"], Role.ID),
            (options["weight"], Role.WEIGHT),
            (options["scores"], Role.SCORE),
            (options["labels"], Role.LABEL),
        ]
        return {
            **dict.fromkeys(self.row_numbers, Flaw.SAVED_INDEX),
            **dict.fromkeys(as_names(options["ignore"]), Role.IGNORED),
            **{name: role for name, role in roles if isinstance(name, str)},
        }

    @property
    def named(self) -> list[str]:
        """Every column that an option names."""
        given: dict[str, Any] = dict(self.options)
        singles = (given[key] for key in NAMING_A_COLUMN if isinstance(given[key], str))
        lists = (as_names(given[key]) for key in COLUMN_LISTS)
        coded = filter(None, missing_codes(self.options))
        return list(dict.fromkeys(chain(singles, coded, *lists)))

    def settled(self, names: Sequence[str], row_numbers: Iterable[str] = ()) -> "Request":
        """With each column that an option names spelled as the data has it, and no patterns."""
        request = self.resolved(names)
        for name in request.named:
            if name not in names and _is_pattern(name):
                key = next(
                    key for key in COLUMN_LISTS if name in as_names(request.options.get(key))
                )
                raise InputError(f"{option(key, name)} matches no column.")
        require_columns(request.named, names)
        return replace(request, row_numbers=[n for n in row_numbers if n not in request.named])

    def reader(self, names: Sequence[str]) -> Reader:
        """Options may also name fields, which do not exist until the lines have been read."""
        request = self.resolved(names)
        options, aside = request.options, request.aside
        certain = (n for n in request.named if not (_is_pattern(n) or source_of(n, names)))
        require_columns(certain, names)
        fields = fields_read(*conditions_in(self.saved.rules))
        needed = {as_spelled(n, names): column for n, column in columns_needed(fields).items()}
        typed = {options["split_by"], options["time"], *needed}
        reader = Reader.from_options(names, options, [n for n in aside if n not in typed])
        numbers: dict[str, Expected] = {
            name: "number" for name in names if aside.get(name) in (Role.SCORE, Role.WEIGHT)
        }
        known = Reader.from_columns(needed, options, self.saved.origin.conventions)
        codes = {n: (*reader.codes.get(n, ()), *known.codes.get(n, ())) for n in names}
        expected = {**known.expected, **reader.expected, **numbers}
        return replace(known, expected=expected, codes=codes, checks_told=True)

    def possible_lines(self, names: Sequence[str]) -> list[str]:
        """The columns to look for fields in: those that no option gives another use."""
        request = self.resolved(names)
        whole = (*as_names(request.options["categorical"]), *as_names(request.options["text"]))
        return [name for name in names if name not in request.aside and name not in whole]

    def resolved(self, names: Sequence[str]) -> "Request":
        """Spell out the columns that options name. What names no column is left as it is."""
        options: dict[str, Any] = dict(spelled_options(self.options, names))
        lists = {key: _columns_named(options[key], names) for key in COLUMN_LISTS}
        # A pattern yields to a column's own mention: `--ignore 'tmp_*' --keep tmp_a`.
        aside = replace(self, options=cast("Options", options)).aside
        roles = [name for name, role in aside.items() if role != Role.IGNORED]
        spared = {*roles, *lists["keep"]}
        lists = {
            key: _matching(given, names, spared if key == "ignore" else roles)
            for key, given in lists.items()
        }
        for one, other in [
            ("ignore", "keep"),
            *combinations(("categorical", "numeric", "text"), 2),
        ]:
            if both := set(lists[one]) & set(lists[other]):
                raise InputError(f"{min(both)!r} is in both {option(one)} and {option(other)}.")
        if self.purpose is Purpose.RULES:
            rules = (rule for rule in self.saved.rules if rule is not self.where)
            used = (c for rule in rules for c in rule.conditions if c.term == "column")
            lists["keep"] += [as_spelled(c.columns[0], names) for c in used]
        return replace(self, options=cast("Options", options | lists))


def as_spelled(name: str, present: Collection[str]) -> str:
    """The column of this name or, failing that, the only one that differs from it by case."""
    return match_names([name], present)[name]


def spelled_options(options: Options, present: Collection[str]) -> Options:
    given: dict[str, Any] = dict(options)
    for key in NAMING_A_COLUMN:
        if isinstance(given[key], str):
            given[key] = as_spelled(given[key], present)
    codes = missing_codes(options).items()
    given["missing"] = {name and as_spelled(name, present): listed for name, listed in codes}
    return cast("Options", given)


def source_of(name: str, present: Iterable[str]) -> str | None:
    """The column of which this could name a field, as `line.status` does of `line`."""
    return next((column for column in present if name.startswith(f"{column}.")), None)


def _is_pattern(name: str) -> bool:
    return bool({"*", "?"} & set(name))


def _columns_named(given: object, present: Sequence[str]) -> list[str]:
    """`--ignore a,b` names two columns, unless one column has that name."""
    names = (
        part
        for name in as_names(given)
        for part in ([name] if name in present else name.split(","))
    )
    return [name if name in present else as_spelled(name.strip(), present) for name in names]


def _matching(given: Sequence[str], present: Sequence[str], spared: Collection[str]) -> list[str]:
    """The names, with each pattern such as `tmp_*` replaced by the columns that it matches."""
    names = []
    for name in given:
        is_open = name not in present and _is_pattern(name)
        pattern = name.replace("[", "[[]")  # names have units in brackets
        matched = [column for column in present if is_open and fnmatchcase(column, pattern)]
        names += [column for column in matched if column not in spared] if matched else [name]
    return names

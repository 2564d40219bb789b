"""A call's options, and how they say that its columns are to be read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import chain, combinations
from typing import cast

from sapwood.base.errors import InputError, require_columns
from sapwood.base.notes import Note, NoteKind, Severity
from sapwood.base.options import COLUMN_LISTS, Options, as_names, missing_codes
from sapwood.base.running import Run
from sapwood.base.words import option
from sapwood.read.reader import Reader
from sapwood.read.spelling.decide import Expected
from sapwood.rules.rule_set import PlainRuleSet, saved_reader

SAVED_INDEX = NoteKind(
    Severity.INFO, "Left out, as a saved index: {columns}. To use it, name it in {--keep}."
)


@dataclass
class Request:
    options: Options
    saved: PlainRuleSet = field(default_factory=lambda: PlainRuleSet(()))  # rules to work on
    for_forest: bool = False  # which needs every row in memory, and guesses no codes
    row_numbers: Sequence[str] = ()  # the columns of a saved index

    @property
    def run(self) -> Run:
        return Run.of(self.options)

    @property
    def aside(self) -> dict[str, str]:
        """The columns that are never features, each with its role."""
        options = self.options
        roles = [
            (options["group"], "group"),
            (options["check"], "check"),
            (options["id"], "id"),
            (options["scores"], "score"),
            (options["labels"], "label"),
        ]
        named = {name: role for name, role in roles if isinstance(name, str)}
        index = dict.fromkeys(self.row_numbers, "left out: a saved index")
        return index | dict.fromkeys(as_names(options["ignore"]), "ignored") | named

    def leave_out_index(self, row_numbers: Iterable[str]) -> list[Note]:
        """Call it after `reader`. A column that any option names stays as the option says."""
        lists = (as_names(self.options.get(key)) for key in COLUMN_LISTS)
        named = {*self.aside, *chain(*lists)}
        self.row_numbers = [name for name in row_numbers if name not in named]
        return [SAVED_INDEX(*self.row_numbers)] if self.row_numbers else []

    def reader(self, names: Sequence[str]) -> Reader:
        """This also settles the options that name columns, now that the columns are known."""
        lists = {key: _columns_named(self.options.get(key), names) for key in COLUMN_LISTS}
        # A pattern yields to a column's own mention: `--ignore 'tmp_*' --keep tmp_a`.
        roles = [name for name, role in self.aside.items() if role != "ignored"]
        spared = {*roles, *lists["keep"]}
        lists = {
            key: _matching(key, given, names, spared if key == "ignore" else roles)
            for key, given in lists.items()
        }
        for one, other in [
            ("ignore", "keep"),
            *combinations(("categorical", "numeric", "text"), 2),
        ]:
            if both := set(lists[one]) & set(lists[other]):
                raise InputError(f"{min(both)!r} is in both {option(one)} and {option(other)}.")
        used = [c for rule in self.saved.rules for c in rule.conditions]
        lists["keep"] += [c.columns[0] for c in used if c.term == "column"]
        self.options = options = cast("Options", self.options | lists)
        singles = [*self.aside, *missing_codes(options), options["split_by"]]
        require_columns(dict.fromkeys(filter(None, chain(singles, *lists.values()))), names)
        unread = [name for name in self.aside if name != options["split_by"]]
        reader = Reader.from_options(names, options, unread)
        scores: dict[str, Expected] = {n: "number" for n in names if self.aside.get(n) == "score"}
        known = saved_reader(self.saved, options)
        # A search writes a column's codes into the rules that it finds, so it needs them all.
        codes = dict(reader.codes)
        for condition in used:
            for name, own in zip(condition.columns, condition.missing, strict=True):
                codes[name] = (*codes.get(name, ()), *own)
        expected = {**known.expected, **reader.expected, **scores}
        return replace(known, expected=expected, codes=codes, checks_told=True)


def _columns_named(given: object, present: Sequence[str]) -> list[str]:
    """`--ignore a,b` names two columns, unless one column has that name."""
    names = (
        part
        for name in as_names(given)
        for part in ([name] if name in present else name.split(","))
    )
    return [name if name in present else name.strip() for name in names]


def _matching(
    key: str, given: Sequence[str], present: Sequence[str], spared: Collection[str]
) -> list[str]:
    """The names, with each pattern such as `tmp_*` replaced by the columns that it matches."""
    names = []
    for name in given:
        if name in present or not {"*", "?"} & set(name):
            names.append(name)
            continue
        pattern = name.replace("[", "[[]")  # names have units in brackets
        if not (matched := [column for column in present if fnmatchcase(column, pattern)]):
            raise InputError(f"{option(key, name)} matches no column.")
        names += [column for column in matched if column not in spared]
    return names

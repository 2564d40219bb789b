"""Which columns a search may use, and as what."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity, worded
from sapwood.base.options import Options, as_names
from sapwood.base.table import TICKS_PER_SECOND, Table
from sapwood.base.words import option
from sapwood.features import clock, naming
from sapwood.features.feature import Feature, Numbering, Tie
from sapwood.features.strings import Content, are_codes, content_of
from sapwood.rules.addresses import has_ports
from sapwood.schema.column_codes import (
    are_ephemeral,
    are_long_numbers,
    is_named_code,
    numbering_of,
)
from sapwood.schema.column_flaws import Chronology, flaw_of_numbers, flaw_of_strings, is_constant
from sapwood.schema.column_identifiers import (
    ENOUGH_ROWS,
    counts_up,
    whole_numbers,
)
from sapwood.schema.column_periods import unrepeated_periods
from sapwood.schema.roles import Flaw, Role
from sapwood.schema.sentinels import find_sentinels, sentinel_note
from sapwood.schema.who_and_when import WhoAndWhen, find_who_and_when

_JUDGED = 50_000  # rows, where a column's role does not depend on a few of them
_FEW_CATEGORIES = 12  # a rule can list them, so it needs no word in them
_MANY_CODES = 100
_SHAPES = ("length", "digit_share", "vowel_share")

LEFT_OUT = NoteTemplate(
    Severity.INFO, "Left out, as {flaw}: {columns}. To use one, name it in {--keep}."
)
UNUSABLE = NoteTemplate(Severity.INFO, "Left out, as {flaw}: {columns}.")
CODES = NoteTemplate(
    Severity.INFO, "Read as codes, not amounts: {columns}. To overrule that, use {--numeric}."
)
UNIX_TIME = NoteTemplate(
    Severity.INFO, "Read as Unix times: {columns}. To overrule that, use {--numeric}."
)


@dataclass
class Schema:
    """The features are in the order of their names, so the order of the columns has no say."""

    features: list[Feature] = field(default_factory=list)  # numbers and categories
    patterns: list[Feature] = field(default_factory=list)  # text, addresses and lists
    # Only the summary uses these two. Every row has a new date, and so a new reading of an
    # odometer; and the codes are statuses, ports and sentinels over again, as categories.
    dates: list[Feature] = field(default_factory=list)
    codes: list[Feature] = field(default_factory=list)
    clock: Feature | None = None  # that of `who_and_when`, unless rules may not name it
    who_and_when: WhoAndWhen = field(default_factory=WhoAndWhen)
    kinds: dict[str, str] = field(default_factory=dict)  # each column's Role or Flaw, as text
    left_out: dict[str, Flaw] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def decide_schema(
    table: Table,
    options: Options,
    aside: Mapping[str, str],
    *,
    sampled_from: int = 0,
    all_normal: bool = False,
    guess_codes: bool = True,
) -> Schema:
    """`aside` gives the `Role` or `Flaw` of each column that the call uses for something else.

    `sampled_from` is the number of rows that the table is a sample of. Where the rows are
    `all_normal`, a constant is worth keeping: a new row may differ from it.
    """
    usable = table.select(sorted(table.cells.keys() - aside.keys()))
    columns = {name: _as_feature(name, usable, options) for name in usable.cells}
    who_and_when = find_who_and_when(table, list(columns.values()), options)
    time = columns.get(who_and_when.clock.name) if who_and_when.clock else None
    schema = Schema(clock=time, who_and_when=who_and_when)
    judge = _Judge(usable, options, schema, sampled_from or table.height, all_normal, guess_codes)
    kinds = {name: judge.add(feature) for name, feature in columns.items()}

    schema.kinds = {name: str(aside.get(name) or kinds[name]) for name in table.cells}
    schema.left_out = {n: flaw for n in table.cells if isinstance(flaw := kinds.get(n), Flaw)}
    epochs = [name for name, f in columns.items() if f.columns[0].kind in TICKS_PER_SECOND]
    guesses = ((CODES, judge.named_codes), (UNIX_TIME, epochs))
    schema.notes += [
        *_left_out_notes(schema.left_out),
        *(k(*names) for k, names in guesses if names),
    ]
    if not (schema.features or schema.patterns or schema.dates):
        raise InputError(
            " ".join(["No column is left to explain the rows with.", *worded(schema.notes)])
        )
    return schema


def _left_out_notes(flaws: Mapping[str, Flaw]) -> list[Note]:
    return [
        (UNUSABLE if flaw == Flaw.UNUSABLE else LEFT_OUT)(
            *(name for name in flaws if flaws[name] == flaw), flaw=flaw.cause
        )
        for flaw in dict.fromkeys(flaws.values())
    ]


def _is_typed_by_user(name: str, options: Options) -> bool:
    return any(name in as_names(options.get(key)) for key in ("categorical", "numeric", "text"))


def _as_feature(name: str, table: Table, options: Options) -> Feature:
    """The column as a whole. Numbers may be Unix times."""
    values, column = table.cells[name], table.columns[name]
    is_open = column.kind == "number" and not _is_typed_by_user(name, options)
    if is_open and (name == options["time"] or clock.tells_dates(name, values)):
        column = replace(column, kind=clock.epoch_kind(values) or "number")
    return Feature("column", (name,), (column,))


@dataclass
class _Judge:
    """Decides what each column is for, and adds its features to the schema."""

    table: Table
    options: Options
    schema: Schema
    rows: int  # in all the data, of which the table may be a sample
    all_normal: bool
    guess_codes: bool
    named_codes: list[str] = field(default_factory=list)

    def add(self, whole: Feature) -> Role | Flaw:
        (name,), (column,) = whole.names, whole.columns
        values = self.table.cells[name]
        if column.kind == "other":
            return Flaw.UNUSABLE
        is_kept = self._named_in("keep", name)
        if not is_kept and values.null_count() == len(values):
            return Flaw.EMPTY
        if not (is_kept or self.all_normal) and is_constant(values):
            return Flaw.CONSTANT
        content = content_of(values) if column.kind == "text" else None
        if not is_kept and (flaw := self._flaw(whole, values, content)):
            return flaw
        if clock.is_time(whole):
            return self._add_time(whole, values)
        if content:
            return self._add_strings(whole, values, content)
        if column.kind == "list":
            self.schema.patterns.append(replace(whole, op="contains"))
            return Role.LIST
        if column.kind == "boolean":
            self.schema.features.append(replace(whole, categorical=True))
            return Role.CATEGORY
        return self._add_numbers(whole, values)

    def _named_in(self, key: str, name: str) -> bool:
        return name in as_names(self.options.get(key))

    def _flaw(self, whole: Feature, values: pl.Series, content: Content | None) -> Flaw | None:
        (name,) = whole.names
        if _is_typed_by_user(name, self.options) or whole == self.schema.clock:
            return None
        if content:
            return flaw_of_strings(name, values, self.rows, content)
        if whole.is_plain_number:
            return flaw_of_numbers(name, values, self.rows, self._chronology)
        return None

    @cached_property
    def _chronology(self) -> Chronology:
        return Chronology(self.schema.clock.values(self.table) if self.schema.clock else None)

    @cached_property
    def _periods(self) -> dict[str, Tie]:
        return unrepeated_periods(self.table, self.schema.clock)

    def _tied(self, feature: Feature, tie: Tie | None) -> Feature:
        (name,) = feature.names
        tie = self._periods.get(name, tie)
        return replace(feature, tied_to=None if self._named_in("keep", name) else tie)

    def _add_time(self, whole: Feature, values: pl.Series) -> Role:
        (name,) = whole.names
        if self._named_in("categorical", name):
            raise InputError(f"{name!r} holds times, which cannot be {option('categorical')}.")
        self.schema.features += clock.recurring_parts(whole, self.table)
        if values.dtype == pl.Time:
            return Role.TIME
        if self._named_in("keep", name):
            self.schema.features.append(whole)
        elif whole == self.schema.clock or not self._chronology.grows(values):
            self.schema.dates.append(self._tied(whole, Tie.DATES))
        return Role.TIME

    def _add_numbers(self, whole: Feature, values: pl.Series) -> Role:
        (name,), schema = whole.names, self.schema
        may_guess = not _is_typed_by_user(name, self.options)
        is_key = any(key.name == name for key in schema.who_and_when.keys)
        is_code = is_named_code(name, values) or (is_key and are_long_numbers(values))
        if may_guess and self.guess_codes and is_code:
            self.named_codes.append(name)
        listed = self._named_in("categorical", name) or name in self.named_codes[-1:]
        numbering = numbering_of(name, values)
        tie = _tie_of_numbers(name, values, numbering, listed=listed)
        number = self._tied(replace(whole, categorical=listed), tie)
        if listed:
            schema.features.append(number)
            return Role.CATEGORY
        if whole == schema.clock:
            schema.features.append(self._tied(whole, Tie.DATES))
        elif may_guess and self._only_grows(name, values):
            schema.dates.append(self._tied(whole, Tie.GROWTH))
        elif not (may_guess and self.guess_codes):
            schema.features.append(number)
        elif numbering:
            schema.features.append(replace(number, numbering=numbering))
            schema.codes += [] if number.tied_to else [replace(number, categorical=True)]
        else:
            self._add_measurement(number, values)
        return Role.NUMBER

    def _only_grows(self, name: str, values: pl.Series) -> bool:
        if self._named_in("keep", name) or values.count() < ENOUGH_ROWS:
            return False
        return counts_up(values, self.rows) or self._chronology.grows(values)

    def _add_measurement(self, number: Feature, values: pl.Series) -> None:
        """To a bound, a sentinel is a missing value. A rule can still name it as a category."""
        if sentinels := find_sentinels(values):
            (name,), (column,) = number.names, number.columns
            self.schema.codes.append(replace(number, categorical=True, sentinels=sentinels))
            self.schema.notes.append(sentinel_note(name, sentinels))
            # Rows that are yet to come may have gaps, which a sentinel must not stand for.
            has_gaps = values.has_nulls() or self.all_normal
            coded = replace(column, missing=(*column.missing, *sentinels))
            number = replace(number, columns=(coded,), sentinels=() if has_gaps else sentinels)
        self.schema.features.append(number)

    def _add_strings(self, whole: Feature, values: pl.Series, content: Content) -> Role:
        (name,), schema = whole.names, self.schema
        kept, as_text = self._named_in("keep", name), self._named_in("text", name)
        category = replace(whole, categorical=True)
        if self._named_in("categorical", name) or (kept and content == "identifiers"):
            schema.features.append(self._tied(category, None))
            return Role.CATEGORY
        if content == "addresses" and not as_text:
            (column,) = whole.columns
            stored = replace(column, source=replace(column.source, ports=has_ports(values)))
            networks = replace(whole, columns=(stored,), op="in network")
            schema.features.append(self._tied(category, Tie.ADDRESSES))
            schema.patterns.append(self._tied(networks, Tie.ADDRESSES))
            return Role.ADDRESS
        as_text, distinct = as_text or content == "text", values.n_unique()
        coded = not as_text and distinct > _FEW_CATEGORIES and are_codes(values)
        is_entity = naming.names_an_entity(name) or (coded and distinct > _MANY_CODES)
        is_fingerprint = naming.ends_in(name, naming.FINGERPRINT)
        tie = Tie.VALUES if is_fingerprint or (is_entity and not as_text) else None
        if kept or not as_text:
            schema.features.append(self._tied(category, tie))
        if as_text or (distinct > _FEW_CATEGORIES and not coded):
            text = self._tied(whole, tie)
            schema.patterns += [
                replace(text, op=op) for op in ("contains", "starts with", "ends with")
            ]
            schema.patterns.append(replace(text, op="contains", phrases=True))
        if as_text or (content == "open categories" and not coded):
            schema.features += [
                self._tied(replace(whole, term=term), tie if is_fingerprint else None)
                for term in _SHAPES
            ]
        return Role.TEXT if as_text else Role.CATEGORY


def _tie_of_numbers(
    name: str, values: pl.Series, numbering: Numbering | None, *, listed: bool
) -> Tie | None:
    if numbering == Numbering.PORT:
        return Tie.PORTS if are_ephemeral(name, values) else None
    names_entities = naming.names_an_entity(name) or (listed and values.n_unique() > _MANY_CODES)
    return (
        Tie.VALUES if names_entities and whole_numbers(values.head(_JUDGED)) is not None else None
    )

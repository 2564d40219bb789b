"""Which columns a search may use, and as what."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity, worded
from sapwood.base.options import Options, as_names
from sapwood.base.table import TICKS_PER_SECOND, Kind, Table
from sapwood.base.words import option
from sapwood.features import clock, naming
from sapwood.features.feature import Feature, Tie
from sapwood.features.strings import Content, are_codes, content_of
from sapwood.features.who_and_when import WhoAndWhen, find_who_and_when
from sapwood.rules.addresses import has_ports

IDENTIFIERS = "unique identifiers"

_ENOUGH_ROWS = 20  # with fewer, values can be all different or consecutive by chance
_NEARLY_ALL = 0.95
_JUDGED = 50_000  # rows, where a column's role does not hang on a few of them
_FEW_CATEGORIES = 12  # a rule can list them, so it needs no word in them
_MANY_CODES = 100
_EPHEMERAL_PORTS = (32_768, 65_535)
_SHAPES = ("length", "digit_share", "vowel_share")
_HOPELESS = "neither numbers, text nor times"

LEFT_OUT = NoteKind(
    Severity.INFO, "Left out, as {flaw}: {columns}. To use one, name it in {--keep}."
)
UNUSABLE = NoteKind(Severity.INFO, "Left out, as {flaw}: {columns}.")
CODES = NoteKind(
    Severity.INFO, "Read as codes, not amounts: {columns}. To overrule that, use {--numeric}."
)
UNIX_TIME = NoteKind(
    Severity.INFO, "Read as Unix times: {columns}. To overrule that, use {--numeric}."
)


@dataclass
class Roles:
    features: list[Feature] = field(default_factory=list)  # numbers and categories
    patterns: list[Feature] = field(default_factory=list)  # text, addresses and lists
    dates: list[Feature] = field(default_factory=list)  # for the summary: every row has a new one
    clock: Feature | None = None  # the finest measure of absolute time
    who_and_when: WhoAndWhen = field(default_factory=WhoAndWhen)
    kinds: dict[str, str] = field(default_factory=dict)  # every column's fate, in a user's words
    left_out: dict[str, str] = field(default_factory=dict)  # each with its flaw
    notes: list[Note] = field(default_factory=list)


def assign_roles(
    table: Table,
    options: Options,
    aside: dict[str, str],
    *,
    sampled_from: int = 0,
    all_normal: bool = False,
    guess_codes: bool = True,
) -> Roles:
    """`aside` gives the role of each column that the call uses for something else.

    `sampled_from` is the number of rows that the table is a sample of. Where the rows are
    `all_normal`, a constant is worth keeping: a new row may differ from it.
    """
    kept, categorical = as_names(options["keep"]), as_names(options["categorical"])
    declared = {*categorical, *as_names(options["numeric"]), *as_names(options["text"])}
    columns = {
        name: _as_feature(name, table, declared=name in declared)
        for name in table.cells
        if name not in aside
    }
    roles, codes = Roles(clock=clock.finest_clock(list(columns.values()), table)), []
    roles.who_and_when = find_who_and_when(table, list(columns.values()), options)
    by_time = None if roles.clock is None else roles.clock.values(table).arg_sort()
    for name, values in table.cells.items():
        if name in aside:
            roles.kinds[name] = aside[name]
            continue
        whole, kind = columns[name], columns[name].columns[0].kind
        content = content_of(values) if kind == "text" else None
        flaw = _unusable(values, kind, kept=name in kept, all_normal=all_normal)
        if not flaw and name not in kept and name not in declared:
            flaw = _misleading(whole, values, content, roles, by_time, sampled_from or table.height)
        if flaw:
            roles.left_out[name], roles.kinds[name] = flaw, f"left out: {flaw}"
        elif clock.is_time(whole):
            _add_time(roles, whole, table, by_time, options)
        elif content:
            _add_strings(roles, whole, values, content, options)
        elif kind == "list":
            roles.patterns.append(replace(whole, op="contains"))
            roles.kinds[name] = "list"
        else:
            if guess_codes and name not in declared and _is_named_code(name, values):
                codes.append(name)
            listed = kind == "boolean" or name in categorical or name in codes[-1:]
            number = replace(whole, categorical=listed)
            tie = Tie.DATES if whole == roles.clock else _number_tie(number, values)
            roles.features.append(replace(number, tied_to=None if name in kept else tie))
            roles.kinds[name] = "category" if listed else "number"

    epochs = [name for name, f in columns.items() if f.columns[0].kind in TICKS_PER_SECOND]
    roles.notes += _left_out_notes(roles.left_out)
    roles.notes += [kind(*names) for kind, names in ((CODES, codes), (UNIX_TIME, epochs)) if names]
    if not (roles.features or roles.patterns or roles.dates):
        raise InputError(
            " ".join(["No column is left to explain the rows with.", *worded(roles.notes)])
        )
    return roles


def _left_out_notes(flaws: dict[str, str]) -> list[Note]:
    names = defaultdict(list)
    for name, flaw in flaws.items():
        names[flaw].append(name)
    return [
        (UNUSABLE if flaw == _HOPELESS else LEFT_OUT)(*names[flaw], flaw=flaw) for flaw in names
    ]


def _unusable(values: pl.Series, kind: Kind, *, kept: bool, all_normal: bool) -> str | None:
    if kind == "other":
        return _HOPELESS
    if kept:
        return None
    if values.null_count() == len(values):
        return "empty"
    if all_normal or values.has_nulls() or values[0:1].to_list() != values[-1:].to_list():
        return None
    return None if values.n_unique() > 1 else "constant"


def _misleading(
    whole: Feature,
    values: pl.Series,
    content: Content | None,
    roles: Roles,
    by_time: pl.Series | None,
    rows: int,
) -> str | None:
    if content == "identifiers":
        return IDENTIFIERS
    if not whole.is_plain_number or values.count() < _ENOUGH_ROWS:
        return None
    if clock.are_sheet_days(whole.names[0], values):
        return "dates saved as a spreadsheet's day numbers"
    if _is_serial(whole.names[0], values, rows):
        return "row numbers or identifiers"
    if by_time is not None and whole != roles.clock and clock.grows_with(values, by_time):
        return "another measure of time"
    return None


def _whole_numbers(values: pl.Series) -> np.ndarray | None:
    numbers = (values.drop_nulls() if values.has_nulls() else values).to_numpy()
    if numbers.dtype.kind == "f" and not all(
        np.all(np.isfinite(part) & (part == np.floor(part))) for part in (numbers[:64], numbers)
    ):
        return None
    return numbers


def _is_serial(name: str, values: pl.Series, rows: int) -> bool:
    """All different is not enough: measurements can be too. A serial is dense, ordered or named."""
    numbers = _whole_numbers(values)
    if numbers is None or values.n_unique() < _NEARLY_ALL * len(numbers):
        return False
    span = int(numbers.max()) - int(numbers.min()) + 1
    counting_up = span <= 20 * rows and bool(np.all(numbers[1:] > numbers[:-1]))
    dense = _NEARLY_ALL * rows <= span <= rows / _NEARLY_ALL
    return naming.ends_in(name, naming.SERIAL) or counting_up or dense


def _is_named_code(name: str, values: pl.Series) -> bool:
    return naming.ends_in(name, naming.CODE) and _whole_numbers(values) is not None


def _number_tie(feature: Feature, values: pl.Series) -> Tie | None:
    (name,) = feature.names
    if values.dtype == pl.Boolean or (numbers := _whole_numbers(values.head(_JUDGED))) is None:
        return None
    low, high = _EPHEMERAL_PORTS
    if naming.mentions(name, naming.PORT) and numbers.max(initial=0) <= high:
        is_ephemeral = naming.mentions(name, naming.SOURCE) or 2 * np.sum(numbers >= low) > len(
            numbers
        )
        return Tie.PORTS if is_ephemeral else None
    many = feature.categorical and values.n_unique() > _MANY_CODES
    return Tie.VALUES if many or naming.names_an_entity(name) else None


def _add_strings(
    roles: Roles, whole: Feature, values: pl.Series, content: Content, options: Options
) -> None:
    (name,) = whole.names
    kept, as_text = name in as_names(options["keep"]), name in as_names(options["text"])
    category = replace(whole, categorical=True)
    if name in as_names(options["categorical"]) or (kept and content == "identifiers"):
        roles.features.append(category)
        roles.kinds[name] = "category"
        return
    if content == "addresses" and not as_text:
        tie, (column,) = None if kept else Tie.ADDRESSES, whole.columns
        stored = replace(column, source=replace(column.source, ports=has_ports(values)))
        roles.features.append(replace(category, tied_to=tie))
        roles.patterns.append(replace(whole, columns=(stored,), op="in network", tied_to=tie))
        roles.kinds[name] = "address"
        return
    as_text, distinct = as_text or content == "text", values.n_unique()
    coded = not as_text and distinct > _FEW_CATEGORIES and are_codes(values)
    is_entity = naming.names_an_entity(name) or (coded and distinct > _MANY_CODES)
    tie = Tie.VALUES if is_entity and not kept else None
    if kept or not as_text:
        roles.features.append(replace(category, tied_to=tie))
    if as_text or (distinct > _FEW_CATEGORIES and not coded):
        ops = ("contains", "starts with", "ends with")
        text = replace(whole, tied_to=None if as_text else tie)
        roles.patterns += [replace(text, op=op) for op in ops]
        roles.patterns.append(replace(text, op="contains", phrases=True))
    if as_text or (content == "open categories" and not coded):
        roles.features += [replace(whole, term=term) for term in _SHAPES]
    roles.kinds[name] = "text" if as_text else "category"


def _as_feature(name: str, table: Table, *, declared: bool) -> Feature:
    """Numbers in the range of today's Unix times are times if named so, or if they run in order."""
    values, column = table.cells[name], table.columns[name]
    if column.kind == "number" and not declared and (epoch := clock.epoch_kind(values)):
        ordered = clock.runs_in_order(values) and not _is_serial(name, values, len(values))
        if ordered or naming.mentions(name, naming.TIME):
            column = replace(column, kind=epoch)
    return Feature("column", (name,), (column,))


def _add_time(
    roles: Roles, whole: Feature, table: Table, by_time: pl.Series | None, options: Options
) -> None:
    (name,), values = whole.names, whole.values(table)
    if name in as_names(options["categorical"]):
        raise InputError(f"{name!r} holds times, which cannot be {option('categorical')}.")
    roles.kinds[name] = "time"
    roles.features += clock.recurring_parts(whole, table)
    if values.dtype == pl.Time or by_time is None:
        return
    if name in as_names(options["keep"]):
        roles.features.append(whole)
    elif whole == roles.clock or not clock.grows_with(values, by_time):
        roles.dates.append(replace(whole, tied_to=Tie.DATES))

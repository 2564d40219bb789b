"""Which columns a search may use, and as what."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteKind, Severity, worded
from sapwood.base.options import Options, as_names
from sapwood.base.table import TICKS_PER_SECOND, Kind, Table
from sapwood.base.words import option
from sapwood.data.features import Feature

FREE_TEXT, IDENTIFIERS = "free text", "unique identifiers"

_ENOUGH_ROWS = 20  # with fewer, values can be all different or consecutive by chance
_NEARLY_ALL = 0.95
_EPOCH_RANGE = (8e8, 2.6e9)  # seconds, 1995 to 2052
_SHEET_DAYS = (32_874, 55_153)  # 1990 to 2050, as a spreadsheet counts days
_CODE_WORDS = {"id", "code", "zip", "postcode", "zipcode", "uid", "pid"}
_SERIAL_WORDS = {"id", "uid", "index", "idx", "row", "rowid", "key", "no", "number", "unnamed"}
_TIME_WORDS = {"ts", "time", "timestamp", "date", "datetime", "epoch", "unix", "at", "created"}

LEFT_OUT = NoteKind(
    Severity.INFO, "Left out, as {flaw}: {columns}. To use one, name it in {--keep}."
)
UNUSABLE = NoteKind(Severity.INFO, "Left out, as {flaw}: {columns}.")
CODES = NoteKind(
    Severity.INFO, "Read as codes, not amounts: {columns}. To overrule that, use {--numeric}."
)
TIME = NoteKind(
    Severity.INFO,
    "{columns} is a time, so rules use {used} of it. For the time itself, use {--keep}.",
)
UNIX_TIME = NoteKind(
    Severity.INFO,
    "{columns} is a time, so rules use {used} of it. For the time itself, use {--keep}, or "
    "{--numeric} if it is no time.",
)


@dataclass
class Roles:
    features: list[Feature] = field(default_factory=list)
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
    roles, left_out, codes = Roles(), defaultdict(list), []
    kept, categorical = as_names(options["keep"]), as_names(options["categorical"])
    declared = {*categorical, *as_names(options["numeric"])}
    kinds = {
        name: table.columns[name].kind if name in declared else _epoch_kind(name, table)
        for name in table.cells
        if name not in aside
    }
    clock, rows = _clock_order(table, kinds), sampled_from or table.height
    for name, values in table.cells.items():
        if name in aside:
            roles.kinds[name] = aside[name]
            continue
        flaw = _unusable(values, kinds[name], kept=name in kept, all_normal=all_normal)
        if not flaw and name not in kept and name not in declared:
            flaw = _misleading(name, values, kinds[name], clock, rows)
        if flaw:
            left_out[flaw].append(name)
            roles.left_out[name] = flaw
            roles.kinds[name] = f"left out: {flaw}"
            continue
        column = replace(table.columns[name], kind=kinds[name])
        whole = Feature("column", (name,), (column,), column.kind in ("text", "boolean"))
        if column.kind == "time" or column.kind in TICKS_PER_SECOND:
            _add_time(roles, whole, table, options)
            continue
        if guess_codes and name not in declared and _is_named_code(name, values):
            codes.append(name)
        if name in categorical or name in codes[-1:]:
            whole = replace(whole, categorical=True)
        roles.features.append(whole)
        roles.kinds[name] = "category" if whole.categorical else "number"

    for flaw, names in left_out.items():
        roles.notes.append((UNUSABLE if flaw in _HOPELESS else LEFT_OUT)(*names, flaw=flaw))
    if codes:
        roles.notes.append(CODES(*codes))
    if not roles.features:
        raise InputError(
            " ".join(["No column is left to explain the rows with.", *worded(roles.notes)])
        )
    return roles


_HOPELESS = ("neither numbers, text nor times",)


def _unusable(values: pl.Series, kind: Kind, *, kept: bool, all_normal: bool) -> str | None:
    if kind == "other":
        return _HOPELESS[0]
    if kept:
        return None
    if values.null_count() == len(values):
        return "empty"
    varies = all_normal or values.has_nulls() or values.min() != values.max()
    return None if varies else "constant"


def _misleading(
    name: str, values: pl.Series, kind: Kind, clock: pl.Series | None, rows: int
) -> str | None:
    if kind == "text":
        return _misleading_text(values.drop_nulls())
    if kind != "number" or values.count() < _ENOUGH_ROWS:
        return None
    if _TIME_WORDS.intersection(name_words(name)) and values.is_between(*_SHEET_DAYS).all():
        return "dates saved as a spreadsheet's day numbers"
    if _is_serial(name, values, rows):
        return "row numbers or identifiers"
    if clock is not None and _grows_with(values, clock):
        return "another measure of time"
    return None


def _misleading_text(text: pl.Series) -> str | None:
    distinct = text.n_unique()
    if len(text) < _ENOUGH_ROWS or distinct < len(text) / 2:
        return None
    if text.head(1000).str.count_matches(r"\s+").to_numpy().mean() >= 3:
        return FREE_TEXT
    return IDENTIFIERS if distinct >= _NEARLY_ALL * len(text) else None


def name_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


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
    named = bool(_SERIAL_WORDS.intersection(name_words(name)[-1:]))
    dense = _NEARLY_ALL * rows <= span <= rows / _NEARLY_ALL
    return named or counting_up or dense


def _is_named_code(name: str, values: pl.Series) -> bool:
    named = bool(_CODE_WORDS.intersection(name_words(name)[-1:]))
    return named and values.dtype.is_numeric() and _whole_numbers(values) is not None


def _epoch_kind(name: str, table: Table) -> Kind:
    """Numbers in the range of today's Unix times are times if named so, or if they run in order."""
    values, kind = table.cells[name], table.columns[name].kind
    if kind != "number" or values.null_count() == len(values):
        return kind
    low, high = float(values.min()), float(values.max())  # type: ignore[arg-type]
    for epoch, ticks in TICKS_PER_SECOND.items():
        if _EPOCH_RANGE[0] * ticks <= low and high <= _EPOCH_RANGE[1] * ticks:
            steps = np.diff(values.drop_nulls().to_numpy())
            ordered = len(steps) >= _ENOUGH_ROWS and np.mean(steps >= 0) >= _NEARLY_ALL
            if _TIME_WORDS.intersection(name_words(name)) or (
                ordered and not _is_serial(name, values, len(values))
            ):
                return epoch  # type: ignore[return-value]
    return kind


def _clock_order(table: Table, kinds: dict[str, Kind]) -> pl.Series | None:
    """The rows' order by the finest column of absolute time, if there is one."""
    clocks = [
        table.cells[name]
        for name, kind in kinds.items()
        if (kind == "time" or kind in TICKS_PER_SECOND) and table.cells[name].dtype != pl.Time
    ]
    return max(clocks, key=pl.Series.n_unique).arg_sort() if clocks else None


def _grows_with(values: pl.Series, clock: pl.Series) -> bool:
    ordered = values.gather(clock).drop_nulls()
    return ordered.is_sorted() and ordered.n_unique() > 3


def _add_time(roles: Roles, whole: Feature, table: Table, options: Options) -> None:
    (name,), (column,) = whole.names, whole.columns
    values = table.cells[name]
    terms = ["hour"] if values.dtype == pl.Time else ["hour", "weekday"]
    parts = [term for term in terms if replace(whole, term=term).values(table).n_unique() > 1]
    roles.features += [replace(whole, term=term, categorical=term == "weekday") for term in parts]
    if name in as_names(options["categorical"]):
        raise InputError(f"{name!r} holds times, which cannot be {option('categorical')}.")
    roles.kinds[name] = "time"
    if values.dtype == pl.Time:
        return
    if name in as_names(options["keep"]):
        roles.features.append(whole)
        return
    used = f"only the {' and '.join(parts)}" if parts else "nothing"
    note = TIME if column.kind == "time" else UNIX_TIME
    roles.notes.append(note(name, used=used, keep=name, numeric=name))

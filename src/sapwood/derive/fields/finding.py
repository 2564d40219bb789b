"""Finds the columns whose cells are log lines or JSON, and defines their fields."""

from collections.abc import Collection
from itertools import islice

import polars as pl

from sapwood.base.extract import Step
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Column, Table
from sapwood.derive.fields.bodies import merged, named_body, record_fields
from sapwood.derive.fields.extracting import Lines
from sapwood.derive.fields.headers import around_stamp, header_fields, stamp_forms
from sapwood.derive.fields.pairs import KEY, MOST_FIELDS
from sapwood.derive.fields.sample import MOST, Fields, LineSample, share

_SAMPLED_LINES = 5_000
_SAMPLED_BYTES = 5_000_000
_GLANCED_LINES = 200
# Every layout has one of these. Most columns have none, and cost no more than this test.
_SIGN_OF_A_LOG = "|".join(
    [
        r"[0-9]:[0-9].*[ \t|]|[0-9][-.][0-9]{2}[-.][0-9].*[ \t|]|[0-9]{6}.*[ \t|]",  # a time
        r"=.*[ \t,;|].*=",
        r'^\s*\{\s*"',
        r"^\[? ?[A-Z]{3,}[\] :|]",  # a level, or CEF
    ]
)

NO_YEAR = NoteTemplate(
    Severity.INFO, "The times in {columns} have no year, so they are placed from {first:%Y} on."
)
TOO_MANY_FIELDS = NoteTemplate(
    Severity.WARNING, "Of the fields in {columns}, only the {most} commonest are used."
)


def find_fields(
    table: Table,
    skip: Collection[str] = (),
    notes: list[Note] | None = None,
    date_format: str | None = None,
) -> dict[str, Column]:
    """The fields of every text column but those to `skip`, as `COLUMN.FIELD`.

    The table may be a sample. `date_format` settles whether a day or a month comes first.
    """
    found: dict[str, Column] = {}
    notes = [] if notes is None else notes
    taken = {name.lower() for name in table.cells}
    for raw, column in table.columns.items():
        if raw in skip or column.kind != "text" or column.source.extract:
            continue
        if share(_spread(table.cells[raw], _GLANCED_LINES), _SIGN_OF_A_LOG) < MOST / 2:
            continue
        sample = LineSample(raw, Lines(_sampled(table.cells[raw])), date_format, [])
        fields = _fields_of(sample)
        notes += sample.notes[:1] if fields else []
        if len(fields) > MOST_FIELDS:
            notes.append(TOO_MANY_FIELDS(raw, most=MOST_FIELDS))
        for name, field in islice(fields.items(), MOST_FIELDS):
            if f"{raw}.{name}".lower() not in taken:
                found[f"{raw}.{name}"] = field
    for name, field in found.items():
        if (extract := field.source.extract) and extract.stamp and extract.stamp.first_day:
            notes.append(NO_YEAR(name, first=extract.stamp.first_day))
    return found


def _spread(texts: pl.Series, most: int) -> pl.Series:
    present = texts.drop_nulls()
    return present.gather_every(len(present) // most + 1)


def _sampled(texts: pl.Series) -> pl.Series:
    """Lines from all over the column, without those that continue the line above."""
    some = _spread(texts, _SAMPLED_LINES)
    some = some.gather_every(int(some.str.len_bytes().sum()) // _SAMPLED_BYTES + 1)
    unindented = some.filter(some.str.contains(r"^\S"))
    return unindented if len(unindented) else some


def _fields_of(sample: LineSample) -> Fields:
    if fields := named_body(sample, ()):
        return merged(_with_first_time(sample, fields) if "rt" in fields else fields)
    if share(sample.texts(), f"^(?:<[0-9]+>)?{KEY}=") > MOST and (fields := record_fields(sample)):
        return merged(_with_first_time(sample, fields))
    return header_fields(sample) or merged(record_fields(sample))


def _with_first_time(sample: LineSample, pairs: Fields) -> Fields:
    """Pairs have no header, so `time` is the first time among them, whatever its key."""
    has_time = "time" in pairs and pairs["time"].kind == "time"
    if has_time or not (forms := stamp_forms(sample.texts())):
        return pairs
    time = sample.time((Step(around_stamp(*forms), 2),), *forms)
    if share(sample.texts(), " time=[0-9]+:") > MOST and "date" in pairs:  # the two are its halves
        pairs = {key: field for key, field in pairs.items() if key not in ("date", "time")}
    return merged({"time": time}, pairs)

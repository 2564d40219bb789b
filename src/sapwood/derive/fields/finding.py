"""Finds the columns whose cells are log lines, messages, JSON or XML, and defines their fields."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from sapwood.base.extract import QUOTED, Escaping, Step, Take
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.table import Column, Table
from sapwood.derive.fields.bodies import message_fields, named_body, record_fields
from sapwood.derive.fields.extracting import Lines, layout_of
from sapwood.derive.fields.headers import around_stamp, header_fields, stamp_forms
from sapwood.derive.fields.json_cells import JSON_LIST, are_lists_of_values, listed_fields
from sapwood.derive.fields.loose import are_messages, endpoint_fields, repeats_any
from sapwood.derive.fields.own import column_for, own_step
from sapwood.derive.fields.pairs import KEY
from sapwood.derive.fields.sample import (
    MOST,
    MOST_FIELDS,
    NEARLY_ALL,
    Fields,
    LineSample,
    extract_of,
    merged,
    on_own_clock,
    share,
)
from sapwood.read.spelling.clocks import clock_notes, local_name, mixes_clocks

_SAMPLED_LINES = 5_000
_SAMPLED_BYTES = 5_000_000
_NOTABLE_LINES = 200  # of the anomalies, and of the shapes that a sample lacks
_SCANNED_LINES = 200_000
_GLANCED_LINES = 200
# Every layout has one of these.
_SIGN_OF_A_LOG = "|".join(
    [
        r"[0-9]:[0-9].*[ \t|]|[0-9][-.][0-9]{2}[-.][0-9].*[ \t|]|[0-9]{6}.*[ \t|]",  # a time
        r"=.*[ \t,;|].*=",
        r'^\s*(?:\{\s*"|<)',
        r"^\[? ?[A-Z]{3,}[\] :|]",  # a level, or CEF
    ]
)
# Any text with fields has one of these. Most columns have none, and cost no more than this test.
_SIGN_OF_FIELDS = rf"{_SIGN_OF_A_LOG}|{JSON_LIST}|\S \S.* \S|[0-9\]](?::[0-9]+$|, ?[0-9])"
_KEYED_VALUE = rf'(?:=|": ?)(?:{QUOTED}|[^ ,{{]*)'

TOO_MANY_FIELDS = NoteTemplate(
    Severity.WARNING, "Of the fields in {columns}, only the {most} commonest are used."
)


@dataclass(frozen=True)
class Told:
    """What the user has said about the lines."""

    date_format: str | None = None  # settles whether a day or a month comes first
    year: int | None = None
    patterns: Mapping[str, str] = field(default_factory=dict)  # of further fields, by their names
    anomalies: Table | None = None  # some of them, whose keys and values count however rare


def find_fields(
    table: Table, notes: list[Note] | None = None, told: Told | None = None
) -> dict[str, Column]:
    """The fields of every text column, as `COLUMN.FIELD`. The table may be a sample."""
    notes, told = [] if notes is None else notes, told or Told()
    texts = {
        name: table.cells[name]
        for name, column in table.columns.items()
        if column.kind == "text" and not column.source.extract
    }
    found: Fields = {}
    for raw, cells in texts.items():
        if _may_have_fields(cells):
            sample = _sample_of(raw, cells, told)
            fields = _with_inner_fields(sample, _fields_of(sample))
            fields = _without_copies(fields, raw, texts)
            notes += sample.notes[:1] if fields else []
            if len(fields) > MOST_FIELDS:
                notes.append(TOO_MANY_FIELDS(raw, most=MOST_FIELDS))
                fields = _commonest(sample, fields)
            fields = merged(fields, _unparsed(sample, fields, cells))
            found |= {f"{raw}.{name}": column for name, column in fields.items()}
    found.update(_own_fields(texts, told))
    taken = {name.lower() for name in table.cells}
    found = {name: column for name, column in found.items() if name.lower() not in taken}
    for name, column in list(found.items()):
        notes += clock_notes(name, column)
        if mixes_clocks(column):
            found[local_name(name)] = _as_written(column)
    return {name: _reached_as(column, table) for name, column in found.items()}


def refitted(saved: Column, table: Table, year: int | None) -> Column:
    """A field that was defined on other lines, with the zone or the calendar that these show."""
    extract = extract_of(saved)
    if not (saved.zone or saved.source.calendar):
        return saved
    lines = Lines(_drawn(table.cells[extract.column].cast(pl.String), _SAMPLED_LINES))
    return on_own_clock(saved, lines.written([extract])[extract], year)


def _as_written(times: Column) -> Column:
    """The field with each row's own local time."""
    extract = extract_of(times)
    stamp = extract.stamp and replace(extract.stamp, offset=None)
    return Column("time", source=replace(times.source, extract=replace(extract, stamp=stamp)))


def _reached_as(found: Column, table: Table) -> Column:
    """SQL has to reach the field's column as the input has it."""
    raw = table.columns[extract_of(found).column].source
    return replace(found, source=replace(found.source, path=raw.path, objects=raw.objects))


# Which lines are looked at


def _drawn(texts: pl.Series, most: int) -> pl.Series:
    """The first, the last, and others at random: even steps could miss every second line."""
    present = texts.drop_nulls()
    if len(present) <= most:
        return present
    rows = np.random.default_rng(0).choice(len(present), most, replace=False)
    return present.gather(pl.Series(np.r_[rows, 0, len(present) - 1]).unique().sort())


def _may_have_fields(cells: pl.Series) -> bool:
    return share(_drawn(cells, _GLANCED_LINES), _SIGN_OF_FIELDS) > 1 - NEARLY_ALL


def _sample_of(raw: str, cells: pl.Series, told: Told) -> LineSample:
    """Lines from all over the column, with some of each rare shape and some of the anomalies."""
    some = _drawn(cells, _SAMPLED_LINES)
    some = _drawn(some, len(some) * _SAMPLED_BYTES // max(int(some.str.len_bytes().sum()), 1))
    unindented = some.filter(some.str.contains(r"^\S"))  # the others continue the line above
    some = unindented if len(unindented) else some
    odd = _drawn(told.anomalies.cells[raw], _NOTABLE_LINES) if told.anomalies else some.clear()
    lines = some
    if len(some) < cells.count():
        notable = pl.concat([_other_shapes(some, cells), odd])
        lines = pl.concat([some, notable.filter(~notable.is_in(some.implode()))])
    is_odd = lines.is_in(odd.implode())
    weights = np.where(is_odd, max(len(lines) / max(int(is_odd.sum()), 1), 1), 1)
    return LineSample(raw, Lines(lines), weights.tolist(), told.date_format, told.year, [])


def _other_shapes(some: pl.Series, cells: pl.Series) -> pl.Series:
    """Where lines have keys: one of each shape that the sample lacks, as one with a rare key."""

    def shapes(lines: pl.Series) -> pl.Series:
        return lines.str.replace_all(f"{_KEYED_VALUE}|[0-9][-0-9:.]*", "")

    if share(some, f'^(?:.*[ ,;|])?{KEY}=.* {KEY}=|": ?') <= MOST:
        return some.clear()
    scanned = _drawn(cells, _SCANNED_LINES)
    shape = shapes(scanned)
    is_new = shape.is_first_distinct() & ~shape.is_in(shapes(some).implode())
    return _drawn(scanned.filter(is_new), _NOTABLE_LINES)


# Which fields they have


def _fields_of(sample: LineSample) -> Fields:
    """By the lines' layout or, where they have none, those that can be told without one."""
    texts = sample.texts()
    if share(texts, _SIGN_OF_A_LOG) >= MOST / 2 and (fields := _layout_fields(sample)):
        return fields
    partial = replace(sample, is_partial=True)
    if share(texts, JSON_LIST) > MOST:
        return listed_fields(sample if are_lists_of_values(texts) else partial)
    if not are_messages(texts):
        return endpoint_fields(partial)
    whole = partial.field(()).source.extract
    fields = message_fields(partial, ())
    return {name: column for name, column in fields.items() if column.source.extract != whole}


def _layout_fields(sample: LineSample) -> Fields:
    if fields := named_body(sample, ())[0]:
        return merged(fields)
    if share(sample.texts(), f"^(?:<[0-9]+>)?{KEY}=") > MOST and (fields := record_fields(sample)):
        return _with_first_time(sample, fields)
    return header_fields(sample) or record_fields(sample)


def _with_first_time(sample: LineSample, pairs: Fields) -> Fields:
    """Pairs have no header, so `time` is the first time among them, whatever its key."""
    has_time = "time" in pairs and pairs["time"].kind == "time"
    if has_time or not (forms := stamp_forms(sample.texts())):
        return pairs
    time = sample.time((Step(around_stamp(*forms), 2),), *forms)
    if share(sample.texts(), " time=[0-9]+:") > MOST and "date" in pairs:  # the two are its halves
        pairs = {key: column for key, column in pairs.items() if key not in ("date", "time")}
    return merged({"time": time}, pairs)


def _with_inner_fields(sample: LineSample, fields: Fields) -> Fields:
    """The value of a key may be a message, a list or `address:port`, and is then split too."""
    keyed = {
        name: extract
        for name, column in fields.items()
        for extract in [extract_of(column)]
        if column.kind == "text" and (extract.keys or extract.encoding != Escaping.PLAIN)
    }
    inner: Fields = {}
    texts = sample.lines.written(keyed.values())
    for name, extract in keyed.items():
        if _may_have_fields(texts[extract]):
            found = _fields_of(sample.inside(extract))
            inner |= {f"{name}.{key}": column for key, column in found.items()}
    return merged(fields, inner)


def _commonest(sample: LineSample, fields: Fields) -> Fields:
    """As many as a column may give, in their order: those that most lines have, by weight."""
    written = sample.lines.written(map(extract_of, fields.values()))

    def weight(name: str) -> float:
        return float(np.dot(written[extract_of(fields[name])].is_not_null(), sample.weights))

    kept = sorted(fields, key=weight, reverse=True)[:MOST_FIELDS]
    return {name: column for name, column in fields.items() if name in kept}


def _without_copies(fields: Fields, raw: str, texts: Mapping[str, pl.Series]) -> Fields:
    """A message often repeats what other columns of its record hold, such as the address."""
    others = [cells.head(_SAMPLED_LINES) for name, cells in texts.items() if name != raw]
    partial = {
        name: e
        for name in fields
        if (e := extract_of(fields[name])).is_partial and not (e.within or e.keys)
    }
    written = Lines(texts[raw].head(_SAMPLED_LINES)).written(partial.values())
    copies = {
        name
        for name, e in partial.items()
        if written[e].count() and repeats_any(written[e], others)
    }
    return {name: column for name, column in fields.items() if name not in copies}


def _unparsed(sample: LineSample, fields: Fields, cells: pl.Series) -> Fields:
    """A line that lacks the layout has no other field, so its whole text is one."""
    layout = next(filter(None, map(layout_of, map(extract_of, fields.values()))), None)
    if layout is None or share(_drawn(cells, _SCANNED_LINES), layout.pattern) == 1:
        return {}
    return {"unparsed": sample.field((Step(layout.pattern, take=Take.UNMATCHED),))}


def _own_fields(texts: Mapping[str, pl.Series], told: Told) -> Iterator[tuple[str, Column]]:
    for name, pattern in told.patterns.items():
        step = own_step(name, pattern)
        raw = column_for(name, pattern, step, texts)
        matching = texts[raw].filter(texts[raw].str.contains(f"(?s){step.pattern}"))
        sample = replace(_sample_of(raw, matching, told), is_partial=True)
        yield f"{raw}.{name.removeprefix(f'{raw}.')}", sample.guessed((step,))

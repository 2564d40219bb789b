import random

import polars as pl
import pytest
from databases import LOADERS
from derive.fields.layouts import LAYOUTS, fields_of, table_of, written

from sapwood.base.errors import InputError
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import find_fields
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql_extracts import extract_sql

MOST_INTRICATE = ["cef in syslog", "coloured", "logfmt", "json with lists of pairs", "haproxy"]


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_its_fields(name):
    template, expected = LAYOUTS[name]
    fields = fields_of(written(template))
    assert {key: fields[key][0] for key in expected} == expected
    if "time" in fields:
        assert fields["time"] == sorted(set(fields["time"]))


def damaged(lines, *, only_cut):
    """The lines, and others that are cut short, or have a character added, changed or removed."""
    draw, found = random.Random(0), [*lines[:3], None, "", "-", "no layout", lines[0] + "\n"]
    for line in lines * 2:
        at, added = draw.randrange(len(line)), draw.choice(["", *' \t\n\r"\\=:[]|,-09é\u2028'])
        found += [line[:at], *([] if only_cut else [line[:at] + added + line[at + at % 2 :]])]
    return found if only_cut else [*found, lines[0] + "\n\tat a.B(c=1)"]


def _in_utc(values):
    if not getattr(values.dtype, "time_zone", None):
        return values
    return values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def assert_same_in_sql(name, engine, request):
    lines = written(LAYOUTS[name][0])
    fields = find_fields(table_of(lines))
    lines = damaged(
        lines, only_cut=lines[0].endswith("}")
    )  # engines forgive different faults in JSON
    cells = with_fields(table_of(lines), fields, []).cells
    run = LOADERS[engine](pl.DataFrame({"line": lines, "n": range(len(lines))}), request)
    if engine == "sqlite":
        fields = {
            name: field
            for name, field in fields.items()
            if field.kind not in ("time", "list") and not field.source.extract.within
        }
    columns = [extract_sql(column, "line", DIALECTS[engine]) for column in fields.values()]
    rows = run(f"SELECT {', '.join(columns)} FROM rows ORDER BY n")
    for at, field in enumerate(fields):
        got = zip(lines, (row[at] for row in rows), _in_utc(cells[field]).to_list(), strict=True)
        assert [case for case in got if case[1] != case[2]] == [], (name, field)


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "spark"])
def test_sql_gives_the_same_values_even_on_damaged_lines(engine, request):
    for name in MOST_INTRICATE if engine == "spark" else LAYOUTS:  # Spark takes long over each
        assert_same_in_sql(name, engine, request)


def test_sqlite_reads_json(request):
    assert_same_in_sql("json", "sqlite", request)


def test_sqlite_refuses_a_pattern_by_name():
    fields = find_fields(table_of(written(LAYOUTS["syslog 3164"][0])))
    with pytest.raises(InputError, match=r"SQLite has no regular expressions.*'line'"):
        extract_sql(fields["line.host"], "line", DIALECTS["sqlite"])

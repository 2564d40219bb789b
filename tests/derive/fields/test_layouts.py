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


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_its_fields(name):
    template, expected = LAYOUTS[name]
    fields = fields_of(written(template))
    assert {key: fields[key][0] for key in expected} == expected
    if "time" in fields:
        assert fields["time"] == sorted(set(fields["time"]))


def damaged(lines, is_json):
    """The lines, and others that are cut short, or have a character added, changed or removed."""
    draw, found = random.Random(0), [None, "", "-", "no layout at all"]
    for line in lines * 4:
        at = draw.randrange(len(line))
        added = draw.choice(["", *' \t\n\r"\\=:[]|,-09é\u2028'])
        found += [line[:at]] if is_json else [line[:at], line[:at] + added + line[at + at % 2 :]]
    return [*lines, lines[0] + "\n", lines[0] + "\n\tat a.B(c=1)", *found][
        : None if not is_json else 400
    ]


def assert_same_in_sql(names, engine, request):
    for name in names:
        lines = written(LAYOUTS[name][0])
        fields = find_fields(table_of(lines))
        is_json = name.startswith("json")
        lines = [line for line in damaged(lines, is_json) if not (is_json and "a.B" in str(line))]
        cells = with_fields(table_of(lines), fields, []).cells
        run = LOADERS[engine](
            pl.DataFrame({"line": lines}).with_row_index("n").cast({"n": int}), request
        )
        columns = [extract_sql(column, "line", DIALECTS[engine]) for column in fields.values()]
        rows = run(f"SELECT {', '.join(columns)} FROM rows ORDER BY n")
        for at, field in enumerate(fields):
            if engine == "sqlite" and fields[field].kind == "list":
                continue
            got = zip(lines, (row[at] for row in rows), cells[field].to_list(), strict=True)
            assert [case for case in got if case[1] != case[2]] == [], (name, field)


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "spark"])
def test_sql_gives_the_same_values_even_on_damaged_lines(engine, request):
    assert_same_in_sql(LAYOUTS, engine, request)


def test_sqlite_refuses_a_pattern_by_name():
    fields = find_fields(table_of(written(LAYOUTS["syslog 3164"][0])))
    with pytest.raises(InputError, match=r"SQLite has no regular expressions.*'line'"):
        extract_sql(fields["line.host"], "line", DIALECTS["sqlite"])

import json
import math
from datetime import UTC, date, datetime, time

import duckdb
import polars as pl
import pytest
from tables import read

from sapwood import Condition, InputError, Rule, explain, summarize
from sapwood.base.options import DEFAULTS, resolve
from sapwood.read.files import read_file
from sapwood.read.missing import absent_code_notes
from sapwood.read.reader import Reader

MOMENT = datetime(2024, 3, 14, 15, 9, 26)


@pytest.fixture
def column(saved):
    """Reads cells from a file. Gives their values, and the notes."""

    def read_cells(*cells, delimiter=",", **options):
        lines = [f'"{cell}"{delimiter}k\n' for cell in ("a", *cells)]
        table, notes = read(saved("".join(lines)), **options)
        return table["a"], notes

    return read_cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234,567", "12"], [1234567, 12]),
        (["1 234,5", "2\u00a0000"], [1234.5, 2000]),
        (["1'234.5", "+3"], [1234.5, 3]),
        (["$1,200.50", "($3.00)", "\u22124"], [1200.5, -3, -4]),
        (["$ (5,010.99)", "$(5,010.99)", "$5,010.99-", "-$5,010.99"], [-5010.99] * 4),
        (["$ -", "$ 2", "(3) USD", "US$4", "USD 5", "-"], [0, 2, -3, 4, 5, None]),
        (["1.234,50 kr", "7,25- kr"], [1234.5, -7.25]),
        (["12,34,567", "₹5"], [1234567, 5]),
        (["$1,200.50 CR", "3.00 DR", "4Cr", "5"], [-1200.5, 3, -4, 5]),
        (["2024031415", "2024031460", "2024134000"], [2024031415, 2024031460, 2024134000]),
        (
            ["Mar  4 18:00:00", "Mar 14 07:30:00"],
            [datetime(2252, 3, 4, 18), datetime(2252, 3, 14, 7, 30)],
        ),
        (["INV1042", "INV1043"], ["INV1042", "INV1043"]),
        (["10.12.100", "2024-03-14_02"], ["10.12.100", "2024-03-14_02"]),
        (["12%", "1.5 %"], [12, 1.5]),
        (["Infinity", "-inf", "1e3", "NaN"], [math.inf, -math.inf, 1000, None]),
        (["9007199254740993", ""], [9007199254740993, None]),
        (["00501", "10001"], ["00501", "10001"]),
        (["1" * 25, "2" * 25], ["1" * 25, "2" * 25]),
        (["TRUE", "false", ""], [True, False, None]),
        (["NA", "CZ", "None"], ["NA", "CZ", "None"]),
        (["10.0.0.1", "10.0.0.22"], ["10.0.0.1", "10.0.0.22"]),
        (["14/03/2024", "01/02/2024"], [date(2024, 3, 14), date(2024, 2, 1)]),
        (["3/14/24", "1/2/24"], [date(2024, 3, 14), date(2024, 1, 2)]),
        (["18.00.00", "7:30"], [time(18), time(7, 30)]),
    ],
)
def test_spellings(column, cells, values):
    assert column(*cells)[0] == values


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-14 15:09:26",
        "2024-03-14T15:09:26.000",
        "2024/03/14 15:09:26",
        "14.03.2024 15:09:26",
        "03/14/2024 3:09:26 PM",
        "14-Mar-2024 15:09:26",
        "March 14, 2024 15:09:26",
        "Thu, 14 Mar 2024 15:09:26 +0100",
        "14/Mar/2024:15:09:26 -0700",
        "2024-03-14T15:09:26+05:30",
        "2024-03-14 15:09:26 CET",
        "2024-03-14 15:09:26 +0100 CET",
        "Mar 14, 2024 @ 15:09:26.000",
        "March 14th 2024, 15:09:26.000",
        "March 14, 2024 at 3:09:26 p.m.",
        "2024-03-14-15.09.26.000000",
        "2024.03.14.15.09.26",
        "2024-03-14-15-09-26",
        "20240314T150926",
        "20240314150926",
        "Thu Mar 14 15:09:26 2024",
    ],
)
def test_times_are_read_on_the_clock_that_they_were_written_in(column, written):
    moment, gap = column(written, "")[0]
    assert (moment.replace(tzinfo=None), gap) == (MOMENT, None)
    assert bool(moment.tzinfo) == ("+" in written or "-07" in written)


def test_times_all_in_utc_keep_that_zone(column):
    assert (
        column("2024-03-14T15:09:26Z", "2024-03-14 15:09:26+00:00")[0]
        == [MOMENT.replace(tzinfo=UTC)] * 2
    )


def test_a_format_of_the_users_own(column):
    assert column("20240314150926", date_format="%Y%m%d%H%M%S")[0] == [MOMENT]


def test_dates_that_read_two_ways_need_a_format(column):
    with pytest.raises(InputError, match=r"Dates in 'a'.*date_format="):
        column("03/04/2024", "05/04/2024")
    assert column("03/04/2024", date_format="%m/%d/%Y")[0] == [date(2024, 3, 4)]
    assert column("03.04.2024", date_format="%d.%m.%Y")[0] == [date(2024, 4, 3)]


def test_numbers_that_read_two_ways_name_the_option(column, saved):
    with pytest.raises(InputError, match=r"In 'a', 1.234 could be.*decimal="):
        column("1.234", delimiter=";")
    values, notes = column("1.234")
    assert (values, "decimal=','" in notes) == ([1.234], True)
    assert column("1.234", decimal=",")[0] == [1234]
    assert read(saved("a;b\n1.234;0,5\n"))[0] == {"a": [1234], "b": [0.5]}


def test_a_late_fraction_makes_the_whole_column_fractions(column):
    assert column(*range(30_000), 30000.4)[0][-2:] == [29999, 30000.4]


def test_a_stray_word_is_a_noted_gap(column):
    values, notes = column(*range(20), "oops")
    assert values == [*range(20), None]
    assert "'oops'" in notes
    assert "categorical='a'" in notes
    assert column(*range(20), "oops", categorical="a")[0][-2:] == ["19", "oops"]


def test_a_column_of_mostly_words_keeps_them(column):
    assert column(*["US", "DE"] * 50, *range(20))[0][:2] == ["US", "DE"]
    assert column(*["off"] * 100, *range(20))[0][-21:] == [None, *range(20)]


def test_declared_codes_are_gaps(column):
    assert column(-200, "-200.0", 1.5, "void", missing=[-200, "void"])[0] == [None, None, 1.5, None]
    assert column(-200, missing={"k": -200})[0] == [-200]


@pytest.mark.parametrize(
    "address", ["192.168.100.101", "192.168.100.101.443", "10.11.12.13.14", "10.0.0.1:80", "12::1"]
)
def test_an_address_stays_text_and_sways_no_neighbour(saved, address):
    cells, _ = read(saved(f"src,seconds\n{address},2.686\n{address},9.100\n"))
    assert cells == {"src": [address] * 2, "seconds": [2.686, 9.1]}


def test_addresses_among_other_cells(column):
    addresses = [f"192.168.100.{n}" for n in range(100, 130)]
    assert column(*addresses, "localhost", "0")[0] == [*addresses, "localhost", "0"]
    assert column("1.100.200.150", "12.345.678", "1.000.000.000")[0][0] == 1_100_200_150
    with pytest.raises(InputError, match="but has addresses"):
        column(*addresses, numeric="a")


def test_a_neighbour_settles_only_what_is_open_and_says_so(saved):
    path = saved('a,b,c\n1.234,2.5,"0,5"\n')
    assert read(path)[0] == {"a": [1.234], "b": [2.5], "c": [0.5]}
    cells, notes = read(path, ignore="b")
    assert (cells["a"], "1.234 is read as 1234, like" in notes) == ([1234], True)
    assert read(saved("a,version\n1.234,1.200.100\n"))[0]["a"] == [1.234]
    cells, notes = read(saved("a,b\n03/04/2024,14/04/2024\n"))
    assert (cells["a"], "day first" in notes) == ([date(2024, 4, 3)], True)
    with pytest.raises(InputError, match="day first or month first"):
        read(saved("a,b\n03/04/2024,14 Apr 2024\n"))


def test_two_currencies_are_not_compared_unasked(column):
    values, notes = column("$5.10", "7.20 EUR")
    assert (values, "currencies EUR and USD" in notes) == (["$5.10", "7.20 EUR"], True)
    values, notes = column("$5.10", "7.20 EUR", numeric="a")
    assert (values, "none is converted" in notes) == ([5.1, 7.2], True)


@pytest.mark.parametrize(
    ("written", "pattern"),
    [
        ("2024-03-14 15", None),
        ("2024-03-14T15Z", None),
        ("3/14/2024 3 PM", None),
        ("2024031415", None),
        ("202403141500", None),
        ("20240314T15", None),
        ("2024-03-14 15", "%Y-%m-%d %H"),
        ("2024-03-14_15", "%Y-%m-%d_%H"),
        ("2024031415", "%Y%m%d%H"),
    ],
)
def test_times_to_the_hour(column, written, pattern):
    (value,), _ = column(written, date_format=pattern)
    assert value.replace(tzinfo=None) == datetime(2024, 3, 14, 15)


@pytest.mark.parametrize(
    ("cell", "option"),
    [
        ("2024-03-14", {"date_format": "%Y%m%d"}),
        ("03/14/2024", {"date_format": "%d/%m/%Y"}),
        ("2.5", {"decimal": ","}),
    ],
)
def test_an_option_that_fits_no_column_is_an_error(column, cell, option):
    with pytest.raises(InputError, match="fits no column"):
        column(cell, **option)


def test_a_column_declared_text(column):
    assert column("007", "12", text="a")[0] == ["007", "12"]
    assert read({"a": [7, None], "b": [[1, 2], []]}, text="a,b")[0] == {
        "a": ["7", None],
        "b": ["1,2", ""],
    }
    with pytest.raises(InputError, match="both numeric= and text="):
        column(1, text="a", numeric="a")
    with pytest.raises(InputError, match="no column 'z'"):
        column(1, text="z")


@pytest.mark.parametrize(
    ("cell", "said"),
    [("2024031415", "run together"), ("Mar 14 15:09:26", "no year"), ("5 CR", "CR is read as")],
)
def test_a_reading_that_is_assumed_is_noted(column, cell, said):
    assert said in column(cell)[1]


def test_hours_in_digits_are_no_unix_times_in_a_frame_and_still_meet_a_rule_on_times():
    stamps = [2024030000 + 100 * day + hour for day in range(1, 9) for hour in range(24)] * 2
    frame = pl.DataFrame({"time": stamps, "night": [stamp % 100 < 3 for stamp in stamps]})
    assert explain(frame, "night").kinds["time"] == "number"
    rule = Rule([Condition("time", "<=", 2, term="hour")])
    assert rule.matches(frame).tolist() == frame["night"].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["245", "1.500", "12.034"], [245, 1500, 12034]),
        (["245", "1,501"], [245, 1501]),
        (["7", "1.500"], [7, 1500]),
        (["1", "1.087"], [1, 1.087]),
        (["245", "1.500", "0.250"], [245, 1.5, 0.25]),
        (["245", "1.500", "2000"], [245, 1.5, 2000]),
        (["21.5 °C", "-3°C", ""], [21.5, -3, None]),
        (["870 ms", "5.20 s", "3ms", "1m30s", "2 min"], [870, 5200, 3, 90_000, 120_000]),
        (["1,5 KiB", "512 B", "7 B", "0"], [1536, 512, 7, 0]),
        (["950", "1.2 K", "3 Mil"], [950, 1200, 3_000_000]),
        ([f"{n} pieces" for n in range(10)], list(range(10))),
        (["3", "5+", "≥7", "<= 2"], [3, 5, 7, 2]),
        (["10.0.0.1", "-", "fe80::1", "None"], ["10.0.0.1", None, "fe80::1", None]),
    ],
)
def test_values_as_tools_export_them(column, cells, values):
    assert column(*cells)[0] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["12A", "14A"],
        ["5 kg", "7 km"],
        ["1 vehicle"] * 30 + ["3 to 4"],
        ["2 years"] * 30 + ["new"],
        ["<30", ">30"],
        ["0"] * 30 + ["1-4", "5+"],
        ["ann", "-"],
    ],
)
def test_categories_that_resemble_amounts(column, cells):
    assert column(*cells)[0] == cells


def test_a_reading_beyond_the_scale_passes_its_limit(saved):
    cells = [*map(str, range(5, 60)), "1000", *[">1000"] * 12, "<5"] * 2
    path = saved("level,y\n" + "".join(f"{cell},{cell == '>1000'}\n" for cell in cells))
    assert Rule([Condition("level", "<", 5)]).matches(path).sum() == 2
    assert list(map(str, summarize(path, "y"))) == ["level > 1000"]
    assert read({"level": cells})[0]["level"] == read(path)[0]["level"]


def test_a_rule_keeps_its_unit(saved):
    took = [f"{n} ms" for n in range(100, 900, 5)] + [f"{n / 10} s" for n in range(30, 60)]
    rules = summarize(saved("took,y\n" + "".join(f"{t},{'m' not in t}\n" for t in took)), "y")
    assert rules.predict(saved("took,k\n0.5 s,1\n4 s,1\n1 min,1\n", "new.csv")).tolist() == [
        0,
        1,
        1,
    ]
    with pytest.raises(InputError, match="cannot be put in 'ms'"):
        rules.predict(saved("took,k\n5 kg,1\n", "other.csv"))


def test_a_spreadsheets_day_numbers_are_dates_by_their_name(saved):
    days = {"Order date": [45365.631551, 45366.0], "price": [45365, 45366], "wait_time": [4e4, 5e4]}
    for data in (days, saved(pl.DataFrame(days).write_csv())):
        assert read(data)[0] == days | {"Order date": [MOMENT, datetime(2024, 3, 15)]}
        assert read(data, numeric="Order date")[0] == days
    assert read(saved("date,k\n45365,1\n14/03/2024,1\n"))[0]["date"] == [MOMENT.date()] * 2


def test_numbers_in_json_strings_work_in_sql(saved):
    rows = ({"bytes": str(n), "y": str(int(n > 900))} for n in range(0, 1200, 7))
    path = saved("\n".join(map(json.dumps, rows)), "a.jsonl")
    found = duckdb.sql(
        f"SELECT y FROM '{path}' WHERE {summarize(path, 'y', keep='bytes').to_sql('duckdb')}"
    )
    assert found.fetchall() == [("1",)] * 43


def test_a_missing_code_that_occurs_nowhere(saved):
    path = saved("a;b\n-200,0;x\n1,5;void\n")
    sheet = read_file(path, DEFAULTS)
    options = resolve({"missing": [-200, "void", -999]})
    table, _ = Reader.from_options(sheet.cells, options, ()).table(sheet, [])
    assert [str(note).split()[0] for note in absent_code_notes(sheet, table, options)] == [
        "missing=-999"
    ]

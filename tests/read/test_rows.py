"""Rows and columns that are not data go with a note, and those that only look so stay."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import read

import sapwood
from sapwood import InputError
from sapwood.base.options import resolve
from sapwood.prepare.request import Request
from sapwood.read.frames import open_sheet

HEADER = "site,temp,rpm\n"
CELLS = {
    "site": ["north", "south", "east"] * 4,
    "temp": [20.5 + n for n in range(12)],
    "rpm": [100 + n * n for n in range(12)],
}
BODY = pl.DataFrame(CELLS).write_csv(include_header=False)
LINES = BODY.splitlines(keepends=True)
UNITS = ",°C,1/min\n"
SETTINGS = "".join(f"Setting {n},{n},on\n" for n in range(5))


def with_inside(text):
    return "".join([*LINES[:5], text, *LINES[5:]])


STRAYS = {
    "units": (HEADER + UNITS + BODY, "1 row of units"),
    "signs": (HEADER + ",%,-\n" + BODY, "1 row of units"),
    "no units": (HEADER + ",-,-\n" + BODY, "1 row of units"),
    "underlined": (HEADER + "----,----,---\n" + BODY, "1 row of units"),
    "units and types": (HEADER + "[-],[K],[Hz]\ntext,float,int\n" + BODY, "2 rows of units"),
    "settings": ("Logger,GL840\nSerial,123\n" * 6 + "[Data]\n" + HEADER + BODY, "13 rows"),
    "full settings": (SETTINGS + "\n" + HEADER + UNITS + BODY, "6 rows above"),
    "named settings": ("Model,X,Y\nOperator,Ann,Bo\n\n" + HEADER + BODY, "3 rows above"),
    "comments": ("# made by a, b, c and d\n# on Monday\n" + HEADER + BODY, "2 rows above"),
    "TOA5": ("TOA5,mast,CR1000,7,Std.32\n" + HEADER + UNITS + ",Avg,Avg\n" + BODY, "2 rows of u"),
    "header again": (HEADER + with_inside(HEADER), "1 row in which the header"),
    "joined": (HEADER + UNITS + with_inside("\ufeff" + HEADER + UNITS), "2 rows in which"),
    "total": (HEADER + BODY + "Total,312,1706\n", "1 row of totals"),
    "several": (
        HEADER + BODY + "\nGrand Total:,312,\nAverage,26,\nSource: our books,,\n",
        "3 rows",
    ),
    "bare sums": (HEADER + BODY + ',312.0,"1,706"\n', "1 row of totals"),
    "subtotal": (HEADER + with_inside("North total,,530\n"), "1 row of totals"),
    "statistics": (HEADER + BODY + "Min,20.5,100\nMax,31.5,221\nMean,26.0,142.2\n", "3 rows of t"),
}


@pytest.mark.parametrize("name", STRAYS)
def test_rows_that_are_not_data(saved, name):
    text, note = STRAYS[name]
    cells, notes = read(saved(text))
    assert cells == CELLS
    assert note in notes


def test_a_sheet_with_units_and_a_total(tmp_path):
    rows = [line.strip().split(",") for line in [UNITS, *LINES, "TOTAL,312,1706"]]
    pl.DataFrame(rows, list(CELLS), orient="row").write_excel(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx")[0] == CELLS


@pytest.mark.parametrize(
    "body",
    [
        "west,?,NA\n" + BODY,
        "west,broken,7\n" + BODY,
        "west,>100,<5\n" + BODY,
        "north,off,off\n" + BODY,
        BODY + "Total Wine,3,4\n",
        BODY + "Max,3,4\n",
        BODY + "Max,,4\n",
        BODY + "Max,31.5,221\n",
        BODY + "Total,312,9999\n",
        BODY + "Total,3,\n",
        with_inside("cpu total,,99\n"),
        with_inside("total loss,,4\n"),
        with_inside("Total,1,2\n") + "Total,3,4\n",
        BODY + "west,9000,90000\n",
        with_inside("site,1,2\n"),
        with_inside("west,off,broken\n"),
    ],
)
def test_odd_rows_that_are_data(saved, body):
    cells, _ = read(saved(HEADER + body))
    assert (list(cells), len(cells["rpm"])) == (list(CELLS), body.count("\n"))


def test_totals_add_up_with_decimal_commas(saved):
    text = (HEADER + BODY + "Summe,312.0,1706\n").replace(",", ";").replace(".", ",")
    assert read(saved(text.replace("1706", "1.706")))[0] == CELLS


def test_no_note_quotes_an_ignored_column(saved):
    text = HEADER + "secret,°C,1/min\n" + BODY + "Total secret,312,1706\n"
    cells, notes = read(saved(text), ignore="site")
    assert (cells, "secret" in notes) == (CELLS, False)


def test_a_header_repeated_in_another_order_is_refused(saved):
    with pytest.raises(InputError, match="another order: site, rpm, temp"):
        read(saved(HEADER + with_inside("site,rpm,temp\n")))


@pytest.mark.parametrize(
    "text",
    [
        "?,1,tcp\n2,3,udp\n4,5,tcp\n",
        "10.0.0.1,root\n10.0.0.2,ann\n10.0.0.3,bob\n",
        "2024-03-14 15:09,root\n2024-03-14 15:10,ann\n2024-03-14 15:11,bob\n",
        "0,tcp,1,2\n0,udp,5,7\n0,tcp,1,2\n",
        "tcp,http\nudp,http\ntcp,dns\n",
    ],
)
def test_no_header(saved, text):
    assert len(read(saved(text))[0]["x0"]) == 3


def test_dates_can_name_columns(saved):
    assert list(read(saved("site,2024-01-01\na,1\nb,2\n"))[0]) == ["site", "2024-01-01"]
    assert list(read(saved("site,2019,2020\na,1,3\nb,2,4\n"))[0]) == ["site", "2019", "2020"]


def test_ignore_takes_patterns():
    data = {"tmp_a": [1], "tmp_b": [2], "tmp_y": [3], "v [m]": [4], "x*": [5], "xx": [6]}
    request = Request(resolve({"ignore": "tmp_*,* [m],x*", "keep": "tmp_b"}, "tmp_y"))
    assert request.settled(list(data)).options["ignore"] == ["tmp_a", "v [m]", "x*"]
    with pytest.raises(InputError, match="matches no column"):
        read(data, ignore="z*")


@pytest.mark.parametrize(
    ("text", "options", "left_out"),
    [
        (",a\n7,1\n2,1\n7,3\n", {}, ["column_1"]),
        (",Unnamed: 0,a\n0,9,1\n1,4,2\n", {}, ["column_1", "Unnamed: 0"]),
        ("_c0,a\n7,1\n2,1\n", {}, ["_c0"]),
        ("_c0,_c1\n7,1\n2,1\n", {}, []),
        (",a\n7,1\n2,1\n", {"keep": "column_1"}, []),
        (",a\n2024-01-01,1\n2024-01-02,1\n", {}, []),
        (",a\n0.5,1\n0.25,1\n", {}, []),
        ("a,b,\n1,1,7\n1,1,2\n", {}, []),
    ],
)
def test_a_saved_index(saved, text, options, left_out):
    request = Request(resolve(options))
    sheet = open_sheet(saved(text), request.options)
    assert list(request.settled(list(sheet.cells), sheet.row_numbers).aside) == left_out


def test_a_shuffled_index_does_not_become_the_rule(saved):
    order = np.random.default_rng(0).permutation(900)[:300]
    frame = pd.DataFrame({"temp": order % 7, "alert": order > 800}, index=order)
    result = sapwood.explain(saved(frame.to_csv()), "alert")
    assert (len(result.rules), result.kinds["column_1"]) == (0, "left out: a saved index")

"""Files that name their own columns, ARFF, and plain logs."""

import json
from datetime import date, datetime

import polars as pl
import pytest
from tables import read

from sapwood import InputError
from sapwood.base.options import DEFAULTS
from sapwood.read import duck
from sapwood.read.files import lay_out, read_file
from sapwood.read.folders import files_in
from sapwood.read.formats import layout, lines
from sapwood.read.names import match_names

CELLS = {"ip": ["10.0.0.1", None, "10.0.0.3"], "verb": ["GET", "PUT", "GET"], "ms": [5, 70, None]}
ROWS = "10.0.0.1 GET 5\n- PUT 70\n10.0.0.3 GET -\n"
LISTS = [list(row) for row in zip(*CELLS.values(), strict=True)]
NAMED = [{"name": name, "type": "any"} for name in CELLS]
FORMS = {
    "iis.log": "#Software: IIS\n#Fields: ip verb ms\n" + ROWS,
    "restarted.log": "#Fields: ip verb ms\n10.0.0.1 GET 5\n#Date: x\n#Fields: ms verb\n70 PUT\n"
    "#Fields: verb ip\nGET 10.0.0.3\n",
    "cloudfront": "#Version: 1.0\n#Fields: ip verb ms\n" + ROWS.replace(" ", "\t"),
    "exchange.log": "#Log-type: x\n#Fields: ip,verb,ms\n" + ROWS.replace(" ", ",").replace("-", ""),
    "proxy.log": "#Fields: ip verb ms\n" + ROWS.replace("GET", '"GET"'),
    "flows.log": "ip verb ms\n" + ROWS,
    "flows.csv": "ip verb ms\n" + ROWS.replace("- PUT", "ip verb ms\n- PUT"),
    "aligned.txt": "A report\n\n  ip    verb  ms\n----- ---- --\n" + ROWS.replace(" ", "   "),
    "savetxt.dat": "# ip verb ms\n" + ROWS,
    "influx.csv": "#group,false,false,true,true,false\n#datatype,string,long,string,string,long\n"
    "#default,_result,,,GET,\n,result,table,ip,verb,ms\n,,0,10.0.0.1,,5\n,,1,,PUT,70\n\n"
    "#datatype,string,long,string,string\n,result,table,verb,ip\n,,2,GET,10.0.0.3\n",
    "splunk rows.json": json.dumps({"messages": [], "fields": list(CELLS), "rows": LISTS}),
    "splunk columns.json": json.dumps({"fields": list(CELLS), "columns": list(CELLS.values())}),
    "splunk.json": json.dumps({"fields": NAMED, "results": pl.DataFrame(CELLS).to_dicts()}),
    "quoted.json": pl.DataFrame(CELLS).cast(pl.String).write_ndjson(),
    "esql.json": json.dumps({"columns": NAMED, "values": LISTS}, indent=1),
    "azure.json": json.dumps({"tables": [{"name": "t", "columns": NAMED, "rows": LISTS}]}),
    "influxql.json": json.dumps(
        {"results": [{"series": [{"columns": [*CELLS], "values": LISTS}]}]}
    ),
}
FORMS["influx from a sheet.csv"] = "sep=;\n" + FORMS["influx.csv"].replace(",", ";")
FORMS["padded.csv"] = "ip,verb,ms\n" + ROWS.replace(" ", "\0\0,")


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_cells(saved, name):
    assert read(saved(FORMS[name], name))[0] == CELLS


def test_a_field_named_twice_is_two_columns(saved):
    assert read(saved("#Fields: a a\n1 2\n", "u.log"))[0] == {"a": [1], "a_2": [2]}


def test_w3cs_date_and_time_make_one_moment(saved):
    cells, _ = read(saved('#Fields: date time agent\n2024-03-14 15:09:26 "a ""b"" c"\n', "u.log"))
    moment = datetime(2024, 3, 14, 15, 9, 26)
    assert cells == {"date": [moment.date()], "time": [moment], "agent": ['a "b" c']}


@pytest.mark.parametrize("name", ["iis.log", "flows.log"])
def test_a_row_cut_short_is_named(saved, name):
    with pytest.raises(InputError, match=r"line \d: the row has 2 fields, and its header 3"):
        read(saved(FORMS[name] + "10.0.0.4 GE", name))


def test_spaces_alone_make_no_table(saved):
    assert list(read(saved("Event time\n" + "2024-03-14 15:09\n" * 3))[0]) == ["Event time"]
    assert list(read(saved("GET /a 200\nGET /b 404\nPUT /a 200\n", "a.log"))[0]) == ["line"]
    assert read(saved("1 2.5 3\n4 5.5 6\n7 8.5 9\n", "a.dat"))[0]["x1"] == [2.5, 5.5, 8.5]


def test_zeeks_escapes(saved):
    head = "#separator \\x09\n#fields\tpath\tnames\n#types\tstring\tset[string]\n"
    rows = [r"\\\\files\\x41", r"a\x2cb,c\\d"], [r"caf\xc3\xa9\x09\xff", "-"], [r"\x2d", r"\x2d"]
    path = saved(head + "".join("\t".join(row) + "\n" for row in rows), "smb.log")
    assert read(path)[0] == {
        "path": [r"\\files\x41", "café\t\\xff", "-"],
        "names": [["a,b", r"c\d"], None, ["-"]],
    }
    assert read_file(path, DEFAULTS).sources["path"].respelled


ARFF = r"""% a comment
@RELATION 'a b'
@attribute	size NUMERIC % bytes
@attribute "grade \"A\"" {3, 1, 2}
@attribute said string
@attribute at date "dd/MM/yyyy 'at' HH:mm"
@attribute day date
@data
007,1,'50% \'off\',\tnow','03/04/2024 at 05:06',2024-04-03T00:00:00 % seen
?	2	"?"	?	? , {2.5}
{2 x}
1.500,3,New York,?,?
"""


def test_arff_as_specified(saved):
    path = saved(ARFF, "a.arff")
    assert read(path)[0] == {
        "size": [7, None, 0, 1.5],
        'grade "A"': ["1", "2", "3", "3"],
        "said": ["50% 'off',\tnow", "?", "x", "New York"],
        "at": [datetime(2024, 4, 3, 5, 6), None, None, None],
        "day": [date(2024, 4, 3), None, None, None],
        "weight": [1, 2.5, 1, 1],
    }
    assert read_file(path, DEFAULTS).weights == "weight"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("said string", "said relational", "line 5: 'said' is of the type 'relational'"),
        ("{2 x}", "{9 x}", "line 11: a sparse row"),
        ("03/04/2024", "03/13/2024", "declared as dates like"),
        ("New York", "New,York", "line 12: the row has 6 values"),
    ],
)
def test_arff_that_breaks_its_declarations(saved, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(ARFF.replace(old, new), "a.arff"))


@pytest.mark.parametrize(
    "line",
    [
        "CEF:0|Acme|Wall|1.0|{n}|blocked|5|src=10.0.0.{n}",
        "LEEF:1.0|Acme|Wall|1.0|deny|src=10.0.0.{n}\tdst=10.0.1.1",
        "20171223-22:15:{n}:606|Step|30002312|onStandStepChanged {n}",
        "2016-09-28 04:30:{n}, Info CBS Loaded {n}",
        "user=ann, took={n}",
    ],
)
def test_a_delimiter_in_every_line_makes_no_table(saved, line):
    written = [line.format(n=n) for n in range(10, 20)]
    assert read(saved("\n".join(written), "app.log"))[0] == {"line": written}


JAVA = "java.io.IOException: gone\n\tat a.B.c(B.java:1)\nCaused by: x\n\t... 3 more"
PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1'
ENTRIES = [
    *(f"2024-03-14 15:09:{n} INFO all is well" for n in range(10, 15)),
    f"2024-03-14 15:09:20 ERROR it failed\n{JAVA}",
    "2024-03-14 15:09:21 INFO all is well",
    "a line that only lacks a time",
    f"2024-03-14 15:09:22 ERROR it failed\n{PYTHON}",
]


@pytest.mark.parametrize("block", [2**20, 50, 130])
def test_a_stack_trace_belongs_to_its_line(saved, tmp_path, monkeypatch, block):
    monkeypatch.setattr(lines, "_BLOCK", block)
    path = saved("\n".join(ENTRIES * 2), "app.log")
    cells, notes = read(path)
    assert (cells, "Joined 14 lines" in notes) == ({"line": ENTRIES * 2}, True)
    found = lay_out(path, DEFAULTS, tmp_path / "0.text")
    with duck.connect(tmp_path) as connection:
        (sheet,) = found.sheets([pl.DataFrame(found.relation(connection))])
    assert sheet.cells["line"].to_list() == ENTRIES * 2


def test_lines_padded_to_a_column_stay_apart(saved):
    written = [f"{n:>3} 15:09:26 all is well" for n in (100, 99, 7, 101, 8)]
    assert len(read(saved("\n".join(written), "app.log"))[0]["line"]) == 5


def test_odd_bytes_in_a_log_cost_no_line(saved):
    path = saved(b"\0" * 4096 + b"GET /a 200\n" * 9 + b"GET /\0.jsp 400\nGET /\xe9 404\n", "a.log")
    cells, notes = read(path)
    assert cells["line"] == ["GET /a 200"] * 9 + ["GET /\0.jsp 400", r"GET /\xe9 404"]
    assert "encoding=" in notes


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n"x,""y""\nz",\n\n"",2\n',
        'a,b\n5" nail,x"y"\n1,a\0b\n',
        'a;b\n "x;y";2\n\\;\'\n',
        "title\n\na\tb\n\t1\n \t2\n",
    ],
)
def test_a_small_file_is_split_as_a_large_one(saved, monkeypatch, text):
    small = read(path := saved(text))
    monkeypatch.setattr(layout, "_SMALL_FILE", 0)
    assert read(path) == small


def test_only_a_writers_own_files_are_passed_over(tmp_path):
    data = [".old.csv", "_audit/a.csv", "_internal.csv.gz", "web.csv"]
    others = ["_SUCCESS", ".web.csv.crc", "._web.csv", "_temporary/0.csv", ".git/a.csv", "_a.json"]
    for name in data + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a\n1\n")
    assert [path.relative_to(tmp_path).as_posix() for path in files_in(tmp_path)] == data


def test_names_match_by_case_only_where_that_is_sure():
    assert list(match_names("YabB", "yAab").values()) == list("yabB")
    assert list(match_names(["ab", "AB"], ["Ab"]).values()) == ["ab", "AB"]

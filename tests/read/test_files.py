"""Files as people save them give the clean file's cells, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
import xlwt
from tables import read

from sapwood import InputError
from sapwood.read import limits
from sapwood.read.formats.archive import zstd

CELLS = {"city": ["Brno", "São Paulo", "NA"], "amount": [1234.5, None, -0.25], "n": [1, 2, 3]}
CLEAN = "city,amount,n\nBrno,1234.5,1\nSão Paulo,,2\nNA,-0.25,3\n"
ZEEK = (
    "#separator \\x09\n#unset_field\t-\n#fields\tcity\tamount\tn\n#types\tstring\tdouble\tcount\n"
    "Brno\t1234.5\t1\nSão Paulo\t-\t2\nNA\t-0.25\t3\n#close\t2024-01-01-00-00-00\n"
)


def zipped(**members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in members.items():
            target.writestr(name, content)
    return archive.getvalue()


def as_parquet():
    pl.DataFrame(CELLS).write_parquet(file := io.BytesIO())
    return file.getvalue()


def as_tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("rows.csv"))
    return file.getvalue()


FORMS = {
    "clean.csv": CLEAN,
    "x[1]*.csv": CLEAN,
    "excel.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "unended.csv": CLEAN.rstrip(),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "pipes.txt": CLEAN.replace(",", "|"),
    "packed.CSV.GZ": gzip.compress(CLEAN.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "packed.csv.xz": lzma.compress(CLEAN.encode()),
    "packed.csv.zst": zstd.compress(CLEAN.encode()),
    "mac.zip": zipped(**{"a/rows.csv": CLEAN, "__MACOSX/a/._rows.csv": "x", ".DS_Store": "x"}),
    "parquet.zip": zipped(**{"rows.parquet": as_parquet()}),
    "part-0": as_parquet(),
    "european.csv": "city;amount;n\nBrno;1.234,5;1\nSão Paulo;;2\nNA;-0,25;3\n",
    "grouped.csv": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced.csv": CLEAN.replace(",", " , "),
    "titled.csv": "Payments\nExported 2024-01-05,,\n\n" + CLEAN,
    "hollow.csv": CLEAN.replace("\n", ",,\n,,,,\n"),
    "blank lines.csv": CLEAN.replace("\n", "\n\n"),
    "lines of spaces.csv": CLEAN.replace("\n", "\n  \n \n") + " ",
    **{f"gap {at}.csv": CLEAN.replace(",,", f",{w},") for at, w in enumerate(["?", "NA", "#N/A"])},
    "conn.log": ZEEK,
    "conn.log.gz": gzip.compress(ZEEK.encode()),
    "rows.jsonl": pl.DataFrame(CELLS).write_ndjson(),
    "eve.log": pl.DataFrame(CELLS).write_ndjson(),
    "rows.arff": (
        "% note\n@relation r\n@attribute city {Brno,'São Paulo',NA}\n@ATTRIBUTE 'amount' real\n"
        "@attribute n integer\n@data\nBrno,1234.5,1\n'São Paulo',?,2\nNA,-0.25,3\n"
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_cells(saved, name):
    assert read(saved(FORMS[name], name))[0] == CELLS


def test_parquet(tmp_path):
    pl.DataFrame(CELLS).write_parquet(path := tmp_path / "x[1].parquet")
    assert read(path)[0] == CELLS


@pytest.mark.parametrize("name", ["book.xlsx", "book.xls"])
def test_workbooks_with_a_choice_of_sheet(tmp_path, name):
    is_new, path = name.endswith("x"), tmp_path / name
    book = xlsxwriter.Workbook(path) if is_new else xlwt.Workbook()
    add = book.add_worksheet if is_new else book.add_sheet
    about, data = add("About"), add("Data")
    for at, text in enumerate(["topic", "payments"]):
        about.write(at, 0, text)
    data.write(0, 0, "Payments in March")
    for column, (heading, values) in enumerate(CELLS.items()):
        for row, value in enumerate([heading, *values], 2):
            data.write(row, column + 1, value)
    book.close() if is_new else book.save(str(path))
    assert read(path, sheet="Data")[0] == read(path, sheet=1)[0] == CELLS
    assert read(path, sheet="About")[0] == {"topic": ["payments"]}
    assert "sheet 'Data', not 'About'; see sheet=" in read(path)[1]
    with pytest.raises(InputError, match="The sheets are 'About' and 'Data'"):
        read(path, sheet="Sales")


def test_a_workbook_keeps_its_dates_and_every_digit(tmp_path):
    cells = {
        "when": [datetime(2024, 3, 4, 5, 6), datetime(2024, 3, 5)],
        "x": [1.25e-12, 0.123456789012],
    }
    pl.DataFrame(cells).write_excel(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx")[0] == cells


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_naming(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(InputError, match="encoding="):
        read(path)
    assert read(path, encoding=encoding)[0] == CELLS


def test_repeated_and_blank_headers(saved):
    cells, notes = read(saved("a,a,,a_2\n1,2,3,4\n"))
    assert cells == {"a": [1], "a_3": [2], "column_3": [3], "a_2": [4]}
    assert "Repeated column names" in notes


def test_a_file_without_a_header_loses_no_row(saved):
    cells, notes = read(saved("1.5,tcp\n2.5,udp\n"))
    assert cells == {"x0": [1.5, 2.5], "x1": ["tcp", "udp"]}
    assert "skip_rows=0" in notes


def test_skip_rows_settles_where_the_header_is(saved):
    assert read(saved("a,b,c\nd,e,f\n" + CLEAN), skip_rows=2)[0] == CELLS


def test_quoted_cells_hold_delimiters_quotes_and_line_breaks(saved):
    assert read(saved('a,b\n"x;y,\n""z""",1\n'))[0] == {"a": ['x;y,\n"z"'], "b": [1]}


def test_nested_json_becomes_dotted_columns(saved):
    path = saved('{"src": {"port": 22}}\n{"src": {"port": 80}, "late": 1.5}\n', "a.jsonl")
    assert read(path)[0] == {"src.port": [22, 80], "late": [None, 1.5]}


BROKEN = {
    "empty.csv": (lambda: "", "is empty"),
    "blank.csv": (lambda: "\n \n", "is empty"),
    "header.csv": (lambda: "a,b\n", "a header and no rows"),
    "short.csv": (lambda: CLEAN + "Oslo,1", "line 5: the row has fewer fields"),
    "long.csv": (lambda: "a,b\n" + "1,2\n" * 30_000 + "1,2,3\n", "line 30,002: the row has more"),
    "open.csv": (lambda: CLEAN + '"Oslo,1,2\n', "quote"),
    "binary.csv": (lambda: b"\x00\x01\x02" * 99, "is binary"),
    "cut.csv.gz": (lambda: gzip.compress(CLEAN.encode())[:30], "truncated"),
    **{
        f"cut {name}": (lambda name=name: FORMS[name][:40], "truncated")
        for name in ("packed.csv.bz2", "packed.csv.xz", "packed.csv.zst", "mac.zip")
    },
    "two.zip": (lambda: zipped(a=CLEAN, b=CLEAN), "one file, but holds 'a' and 'b'"),
    "twice.zip": (lambda: zipped(a=gzip.compress(b"a")), "packed twice"),
    "rows.tar.gz": (as_tar, "is a tar archive"),
    "cut.parquet": (lambda: b"PAR1\x15\x00", "cut short"),
    "cut.xlsx": (lambda: b"PK\x03\x04\x14", "not a readable workbook"),
    "cut.jsonl": (lambda: '{"a": 1}\n{"a": ', "cut short"),
    "ragged.arff": (lambda: FORMS["rows.arff"] + "Brno,1\n", "2 values for 3 attributes"),
    "wide.csv": (lambda: "a," * 50_001 + "\n" + "1," * 50_001, "the limit is 50,000"),
    "cell.csv": (lambda: f"a,b\n{'x' * 1_000_001},1\n", "limit of 1,000,000 characters"),
    "line.csv": (lambda: "x" * 10_000_000, "limit of 8,000,000 characters"),
    "bomb.csv.gz": (lambda: gzip.compress(b"1,2\n" * 2**20) * 70, "200 times its size"),
    "bomb.xlsx": (lambda: zipped(sheet=bytes(300 * 2**20)), "200 times its size"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_file_that_cannot_be_read_gets_one_clear_line(saved, name):
    content, cause = BROKEN[name]
    with pytest.raises(InputError, match=cause) as error:
        read(saved(content(), name))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("pack", [bz2.compress, zstd.compress, lambda rows: zipped(rows=rows)])
def test_every_archive_stops_at_the_limit(saved, monkeypatch, pack):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="200 times its size"):
        read(saved(pack(b"1" * 2**22)))


def test_absent_files_and_urls(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="local files only"):
        read("file:///rows.csv")


ZEEK_TYPES = (
    "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n"
    "#fields\tports\tlocal\tid\ttook\tparents{gap}label\n"
    "#types\tset[port]\tbool\tstring\tinterval\tvector[string]{gap}string\n"
    "80,443\tT\t12\t1.250\ta\\x2cb,c{gap}Benign\n29,23\tF\t(empty)\t-\t(empty){gap}C&C\n"
    "-\t-\t7\t2.000\t-{gap}-\n"
)


@pytest.mark.parametrize("gap", ["\t", "   "], ids=["Zeek", "IoT-23"])
def test_zeeks_types_decide(saved, gap):
    assert read(saved(ZEEK_TYPES.format(gap=gap), "conn.log.labeled")) == (
        {
            "ports": [[80, 443], [29, 23], None],
            "local": [True, False, None],
            "id": ["12", "", "7"],
            "took": [1.25, None, 2],
            "parents": [["a,b", "c"], [], None],
            "label": ["Benign", "C&C", None],
        },
        "",
    )


@pytest.mark.parametrize(
    "line",
    [
        "Jun 14 15:16:{n} combo sshd[199{n}]: authentication failure; logname= uid=0",
        "2024-03-14 15:09:{n},250 INFO started worker {n}",
        '10.0.0.{n} - - [14/Mar/2024:15:09:26 +0000] "GET / HTTP/1.1" 200 5 "(KHTML, like Gecko)"',
        '[Sun Dec 04 04:47:{n} 2005] [error] an open " quote',
        "081109 2036{n} 148 INFO dfs.DataNode: block blk_{n} terminating",
    ],
)
@pytest.mark.parametrize("name", ["app.log", "messages"])
def test_plain_log_lines_are_one_column_of_text(saved, line, name):
    lines = [line.format(n=n) for n in range(10, 20)]
    cells, notes = read(saved("\n".join(lines), name))
    assert (cells, "column 'line'" in notes) == ({"line": lines}, True)


def test_a_table_is_no_log_whatever_its_name(saved):
    assert read(saved("said,n\nit was all very well,1\n", "a.log"))[0]["n"] == [1]
    assert read(saved("1,it was all very well\n2,and so on\n", "a.log"))[0]["x0"] == [1, 2]
    assert read(saved("domain\na.com\nb.org\n", "a.txt"))[0] == {"domain": ["a.com", "b.org"]}


def test_an_option_that_the_format_has_no_use_for(saved):
    with pytest.raises(InputError, match="skip_rows= applies to workbooks and CSV"):
        read(saved(FORMS["rows.jsonl"], "rows.jsonl"), skip_rows=1)

import gzip
import json

import pandas as pd
import pytest
from tables import read

from sapwood import InputError

ROWS = [
    {"name": "Get", "user": {"id": 1}, "ports": [80, 443]},
    {"name": "Put", "user": {"id": 2.5}, "ports": []},
    {"name": "Put", "user": None},
]
CELLS = {"name": ["Get", "Put", "Put"], "user.id": [1, 2.5, None], "ports": [[80, 443], [], None]}
FORMS = {
    "lines.log": "\n".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS),
    "pretty": "\ufeff\r\n" + json.dumps(ROWS, indent=2),
    "from jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "trail.json.gz": gzip.compress(json.dumps({"Records": ROWS}).encode()),
    "trails.json": "\n".join(json.dumps({"Records": part}) for part in (ROWS[:1], [], ROWS[1:])),
    "search.json": json.dumps({"took": 3, "tags": ["a"], "hits": {"total": 3, "hits": ROWS}}),
    "lists.json": json.dumps(CELLS),
    **{f"{o}.json": pd.DataFrame(ROWS).to_json(orient=o) for o in ("columns", "index", "split")},
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_cells(saved, name):
    assert read(saved(FORMS[name], name))[0] == CELLS


def test_a_folder(saved, tmp_path):
    saved(json.dumps({"Records": ROWS[:2]}), "a.json")
    saved(json.dumps(ROWS[2]), "b.log")
    assert read(tmp_path)[0] == CELLS
    (tmp_path / "n=5").mkdir()
    (tmp_path / "b.log").rename(tmp_path / "n=5/b.log")
    assert read(tmp_path)[0] == CELLS | {"n": [None, None, 5]}


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([{"id": "a"}, ["b"]], {"k.id": ["a", None], "k": [None, ["b"]]}),
        ([{"id": "a"}, "b"], {"k.id": ["a", None], "k": [None, "b"]}),
        (["a", ["b", "c"]], {"k": [["a"], ["b", "c"]]}),
        ([[1], 2], {"k": [[1], [2]]}),
    ],
)
def test_a_key_whose_shape_varies(saved, values, cells):
    found, notes = read(saved("\n".join(json.dumps({"k": value}) for value in values), "a.jsonl"))
    assert (found, "shape of 'k' varies" in notes) == (cells, True)


def test_objects_in_a_list_are_text(saved):
    path = saved('{"n": 1, "k": [{"a": "é"}]}\n{"n": 2}', "a.jsonl")
    assert read(path)[0] == {"n": [1, 2], "k": ['[{"a": "é"}]', None]}


def test_an_array_may_be_one_long_line(saved):
    assert len(read(saved(json.dumps([{"a": "x" * 100_000}] * 110), "a.json"))[0]["a"]) == 110


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1}\n{"a": x}\n{"a": 2}', "line 2, column 7: not JSON"),
        ('[{"a": 1}, {"a": "b', "the last value is cut short"),
        ("[[1, 2], [3, 4]]", "rows are not objects"),
        ('{"a": [{"x": 1}], "b": [{"x": 1}]}', "under 'a' and under 'b'"),
        (('{"a":' * 200 + "1" + "}" * 200 + "\n") * 2, "limit of 100 levels"),
        (('{"a":' * 9999 + "1" + "}" * 9999 + "\n") * 2, "nests too deeply"),
        ("[]", "no rows"),
    ],
    ids=range(7),
)
def test_json_that_is_no_table(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(text, "a.json"))

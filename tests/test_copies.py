"""Work that copies share must give each row what it would get alone."""

import json

import numpy as np
import polars as pl

import sapwood
from sapwood.base.options import resolve
from sapwood.base.table import Table
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import find_fields
from sapwood.read.files import read_file


def test_repeated_lines_have_the_fields_that_each_has_alone():
    def record(at):
        details = [{"Name": "Agent", "Value": f"v{at % 7}"}, {"Name": "Size", "Value": at}]
        return json.dumps({"user": f"u{at % 5}", "tags": [f"t{at % 3}"], "details": details})

    different = pl.Series([*map(record, range(40)), None, "no JSON"])
    copied = np.random.default_rng(0).integers(len(different), size=2_000)
    few, many = Table.of("line", different), Table.of("line", different.gather(copied))
    fields = find_fields(many)
    assert {"line.user", "line.tags", "line.details.Size"} <= fields.keys()
    alone, together = (with_fields(table, fields, []) for table in (few, many))
    for name in fields:
        assert together.cells[name].to_list() == alone.cells[name].gather(copied).to_list()


def test_near_copies_have_the_reasons_that_each_has_alone():
    random = np.random.default_rng(0)

    def requests(pages, sizes, rows):
        paths = [f"/{random.choice(pages)}/item?id={random.integers(900)}" for _ in range(rows)]
        return pl.DataFrame({"path": paths, "bytes": random.choice(sizes, rows)})

    normal = requests(["shop", "news", "help"], range(200, 900), 600)
    odd = requests(["admin", "backup", "shop"], [500, 9_000, 70_000], 20)
    explainer = sapwood.Explainer(normal)
    together = [reason.to_dict() for reason in explainer.why(pl.concat([odd, odd]))]
    assert len({reason["text"] for reason in together}) > 2
    assert together[:20] == together[20:]
    for at in range(20):
        assert explainer.why(odd[at])[0].to_dict() == together[at]


def test_wide_json_has_its_columns_in_one_order(tmp_path):
    names, path = [f"k{at:02}" for at in range(40)], tmp_path / "wide.jsonl"
    records = [dict.fromkeys(names, 1), {"added": 2} | dict.fromkeys(names, 2)]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert list(read_file(path, resolve({}, None)).cells) == [*names, "added"]

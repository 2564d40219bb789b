"""Nothing above `engines` asks where rows are kept."""

import re
from pathlib import Path

import sapwood

ASKS_WHERE = re.compile(
    r"isinstance\(.*\b(Sheet|Loaded|InMemory)\b"
    r"|\b(stays_outside|is_spark|is_relation|InEngine|DuckEngine|SparkEngine)\b"
)
MAY_ASK = ("engines", "read")


def test_only_the_engines_and_the_reader_ask_where_rows_are_kept():
    root = Path(sapwood.__file__).parent
    asking = {
        path.relative_to(root)
        for path in root.rglob("*.py")
        if ASKS_WHERE.search(path.read_text("utf-8"))
    }
    assert Path("engines/loading.py") in asking
    assert {path for path in asking if path.parts[0] not in MAY_ASK} == set()

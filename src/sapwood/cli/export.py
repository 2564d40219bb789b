"""`sapwood export`."""

from collections.abc import Sequence
from pathlib import Path

from sapwood.base.errors import InputError, require_choice
from sapwood.export import rules_file
from sapwood.export.dialects import DIALECTS
from sapwood.export.sigma import to_sigma
from sapwood.export.sql import rules_sql


def export_rules(path: Path, target: str, table: str | None, logsource: Sequence[str]) -> str:
    require_choice("--to", target, [*DIALECTS, "sigma"])
    if table if target == "sigma" else logsource:
        raise InputError("--table is for SQL, and --logsource for Sigma.")
    saved = rules_file.read(path.expanduser())
    if target != "sigma":
        return rules_sql(saved.rules, target, table) + "\n"
    if not all("=" in pair for pair in logsource):
        raise InputError("--logsource takes KEY=VALUE, such as product=zeek.")
    return to_sigma(saved, dict(pair.split("=", 1) for pair in logsource))

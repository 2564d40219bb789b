"""`sapwood export`, apart from the other commands since it needs no search."""

from collections.abc import Sequence
from pathlib import Path

from sapwood.base.errors import InputError, require_choice
from sapwood.rules.dialects import DIALECTS
from sapwood.rules.ruleset import load


def export_rules(path: Path, target: str, table: str | None, logsource: Sequence[str]) -> str:
    require_choice("--to", target, [*DIALECTS, "sigma"])
    if table if target == "sigma" else logsource:
        raise InputError("--table is for SQL, and --logsource for Sigma.")
    if target != "sigma":
        return load(path).to_sql(target, table=table) + "\n"
    if not all("=" in pair for pair in logsource):
        raise InputError("--logsource takes KEY=VALUE, such as product=zeek.")
    return load(path).to_sigma(logsource=dict(pair.split("=", 1) for pair in logsource))

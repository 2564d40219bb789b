"""`sapwood export`."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from sapwood.base.errors import DataWarning, InputError, require_choice
from sapwood.base.words import UNPRINTABLE
from sapwood.cli.printing import tell
from sapwood.export.backends import BACKENDS
from sapwood.export.dialects import DIALECTS
from sapwood.export.siem import to_query
from sapwood.export.sigma import to_sigma
from sapwood.export.sql import rules_sql
from sapwood.export.targets import TARGETS
from sapwood.rules import rules_file


def export_rules(
    path: Path,
    target: str,
    table: str | None,
    logsource: Sequence[str],
    pipeline: Path | None = None,
) -> str:
    require_choice("--to", target, TARGETS)
    if logsource if target in DIALECTS else table:
        raise InputError("--table is for SQL, and --logsource for Sigma.")
    if pipeline and target not in BACKENDS:
        raise InputError("--pipeline is for splunk, esql and kusto.")
    if not all("=" in pair for pair in logsource):
        raise InputError("--logsource takes KEY=VALUE, such as product=zeek.")
    saved, source = rules_file.read(path.expanduser()), dict(p.split("=", 1) for p in logsource)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        if target in DIALECTS:
            text = rules_sql(saved.rules, target, table)
        elif target in BACKENDS:
            text = to_query(saved, target, pipeline, source)
        else:
            text = to_sigma(saved, source)
    if found := UNPRINTABLE.search(text.replace("\n", "").replace("\t", "")):
        raise InputError(f"A name holds {found[0]!r}, which would act on a terminal. Rename it.")
    for warning in caught:
        if warning.category is DataWarning:
            tell(f"Note: {warning.message}")
    return text and text.removesuffix("\n") + "\n"

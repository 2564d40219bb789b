"""Results go to standard output, and notes to standard error."""

import sys
from collections.abc import Sequence
from typing import Any

from rich.console import RenderableType

from sapwood.base.arrays import Ints
from sapwood.base.notes import Note, worded
from sapwood.base.output import to_json
from sapwood.base.words import printable
from sapwood.findings import Findings
from sapwood.report.terminal.tables import show
from sapwood.report.words.summary import row_name


def row_title(findings: Findings, position: int) -> str:
    return row_name(position, findings.study.options["id"], findings.anomalies.id_of(position))


def sizes(totals: Ints, notes: Sequence[Note]) -> dict[str, Any]:
    return {"rows": int(totals.sum()), "anomalies": int(totals[1]), "notes": worded(notes)}


def print_result(
    document: dict[str, Any] | None, parts: Sequence[RenderableType], notes: Sequence[Note]
) -> None:
    if document is None:
        show(parts)
    else:
        sys.stdout.write(to_json(document))
    sys.stdout.flush()
    for note in worded(notes):
        tell(f"Note: {note}")


def tell(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")

"""`sapwood export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError, require_choice
from sapwood.base.notes import worded
from sapwood.base.words import UNPRINTABLE
from sapwood.cli.printing import tell
from sapwood.export.exporting import export
from sapwood.export.targets import TARGETS
from sapwood.rules import rules_text


def export_rules(
    path: Path,
    target: str,
    table: str | None,
    logsource: Sequence[str],
    pipeline: Path | None = None,
) -> str:
    """The text for standard output. Notes go to standard error."""
    require_choice("--to", target, TARGETS)
    if not all("=" in pair for pair in logsource):
        raise InputError("--logsource takes KEY=VALUE, such as product=zeek.")
    saved, source = rules_text.load(path), dict(p.split("=", 1) for p in logsource)
    known: dict[str, Any] = {"allow": saved.origin.is_allow_list, "taken": saved.origin.names_taken}
    text, notes = export(
        saved.rules, target, table=table, pipeline=pipeline, logsource=source, **known
    )
    if found := UNPRINTABLE.search(text.replace("\n", "").replace("\t", "")):
        raise InputError(f"A name holds {found[0]!r}, which would act on a terminal. Rename it.")
    for note in worded(notes):
        tell(f"Note: {note}")
    return text and text.removesuffix("\n") + "\n"

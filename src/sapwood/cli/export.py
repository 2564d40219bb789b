"""`sapwood export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError, require_choice
from sapwood.base.notes import worded
from sapwood.base.options import DEFAULTS
from sapwood.base.words import UNPRINTABLE, option
from sapwood.cli.flags import as_options
from sapwood.cli.given import GivenRules
from sapwood.cli.printing import tell
from sapwood.export.exporting import export
from sapwood.export.targets import TARGETS
from sapwood.rules.rule_set import PlainRuleSet


def settled_for_export(given: GivenRules, data: str | None, flags: dict[str, Any]) -> PlainRuleSet:
    saved = given.read()
    if data is None:
        if told := [name for name, value in flags.items() if value != DEFAULTS.get(name)]:
            raise InputError(f"{option(told[0])} says how to read data, so it needs --data.")
        return saved
    from sapwood.monitor.new_data import only_settled  # it is slow to import

    saved = only_settled(saved, data, as_options(flags))
    for note in worded(saved.notes):
        tell(f"Note: {note}")
    return saved


def export_rules(
    saved: PlainRuleSet,
    target: str,
    table: str | None,
    logsource: Sequence[str],
    pipeline: Path | None = None,
) -> str:
    """The text for standard output. Notes go to standard error."""
    require_choice("--to", target, TARGETS)
    if not all("=" in pair for pair in logsource):
        raise InputError("--logsource takes KEY=VALUE, such as product=zeek.")
    source = dict(p.split("=", 1) for p in logsource)
    known: dict[str, Any] = {"allow": saved.origin.is_allow_list, "taken": saved.origin.names_taken}
    text, notes = export(
        saved.rules, target, table=table, pipeline=pipeline, logsource=source, **known
    )
    if found := UNPRINTABLE.search(text.replace("\n", "").replace("\t", "")):
        raise InputError(f"A name holds {found[0]!r}, which would act on a terminal. Rename it.")
    for note in worded(notes):
        tell(f"Note: {note}")
    return text and text.removesuffix("\n") + "\n"

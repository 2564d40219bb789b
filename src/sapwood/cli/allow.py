"""`sapwood allow`."""

from pathlib import Path
from typing import Any

from rich.console import RenderableType

from sapwood.allow.allowing import find_allow_list, require_labels
from sapwood.base.output import outputs_in, write_together
from sapwood.cli.flags import as_options
from sapwood.cli.printing import print_result, tell
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.report.terminal.progress import showing_progress
from sapwood.report.terminal.tables import rules_table
from sapwood.report.words.allow import allow_card, describe_allow_list
from sapwood.rules import rules_text


def run_allow(file: str, out: Path | None, flags: dict[str, Any], *, json: bool) -> None:
    """Print the allow-list, and save it in the folder `out`."""
    request = Request(require_labels(as_options(flags)))
    outputs = outputs_in(out, ("rules.json", "rules.txt"), file)
    with showing_progress(request.run):
        rules, tally = find_allow_list(prepare(file, request))
    heading, listing, _ = allow_card(rules, tally)
    parts: list[RenderableType] = [heading, "", rules_table(listing)] if rules.rules else [heading]
    print_result(describe_allow_list(rules, tally.together()) if json else None, parts, rules.notes)
    if out:
        write_together(rules_text.writers(rules, *outputs))
        tell(f"Wrote rules.json and rules.txt to {out}.")

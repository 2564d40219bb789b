"""`sapwood allow`."""

from pathlib import Path
from typing import Any

from rich.console import RenderableType

from sapwood.allow.allowing import find_allow_list, require_labels
from sapwood.base.errors import InputError
from sapwood.base.output import refuse_overwrite, require_writable, to_json, write_text
from sapwood.cli.flags import as_options
from sapwood.cli.printing import print_result, tell
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.report.allow import allow_card, describe_allow_list
from sapwood.report.progress import showing_progress
from sapwood.report.terminal import rules_table
from sapwood.rules import rules_file


def run_allow(file: str, out: Path | None, flags: dict[str, Any], *, json: bool) -> None:
    """Print the allow-list, and save it in the folder `out`."""
    request = Request(require_labels(as_options(flags)))
    if out:
        if out.exists() and not out.is_dir():
            raise InputError(f"--out takes a folder, and {out} is a file.")
        refuse_overwrite(out / "rules.json", file)
        require_writable(out / "rules.json")
    with showing_progress(request.run):
        rules, tally = find_allow_list(prepare(file, request))
    heading, listing, _ = allow_card(rules, tally)
    parts: list[RenderableType] = [heading, "", rules_table(listing)] if rules.rules else [heading]
    print_result(describe_allow_list(rules, tally.together()) if json else None, parts, rules.notes)
    if out:
        write_text(out / "rules.json", to_json(rules_file.write(rules)))
        tell(f"Wrote rules.json to {out}.")

"""`sapwood apply`."""

import sys
from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, worded
from sapwood.base.output import refuse_overwrite, replacing, require_writable
from sapwood.base.words import counted
from sapwood.cli.flags import as_options
from sapwood.cli.printing import print_result, tell
from sapwood.monitor.new_data import measured
from sapwood.monitor.new_rows import open_new
from sapwood.prepare.flagging import has_labels
from sapwood.prepare.request import Request
from sapwood.report import wording
from sapwood.report.allow import allow_card
from sapwood.report.monitoring import blind_sentence
from sapwood.report.progress import showing_progress
from sapwood.report.spreadsheet import table_format, write_csv, write_table
from sapwood.report.terminal import rules_table
from sapwood.rules import rules_file
from sapwood.rules.measures import Tally
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.rules.rules_file import describe_rule


def run_apply(
    path: Path, file: str, out: Path | None, flags: dict[str, Any], *, json: bool
) -> bool:
    """Whether a rule has gone blind. The rows are marked all the same."""
    rules, request = rules_file.read(path.expanduser()), Request(as_options(flags))
    labelled = has_labels(request.options)
    if out:
        _check_output(out, file, path, request.options["history"])
    with showing_progress(request.run):
        data = open_new(rules, file, request.options)
        found, tally, flagged_by = measured(data)
        if out:
            with replacing(out) as draft:
                write_table(data.marked(typed=table_format(out) == ".parquet"), draft)
    notes = [*(note for note in rules.notes if note.template == rules_file.EDITED), *found.notes]
    if out or labelled or json:
        _print_counts(found, tally, flagged_by if labelled else None, notes, json=json)
    else:
        write_csv(data.marked(typed=False), sys.stdout.buffer)
        print_result(None, [], notes)
        tell(_matches(tally))
    if blind := [at for at, rule in enumerate(data.saved.rules) if data.is_blind(rule)]:
        tell(blind_sentence(blind))
    return bool(blind)


def _matches(tally: Tally) -> str:
    together = tally.together()
    return f"{together.matched:,} of {counted(together.total_rows, 'row')} match a rule."


def _print_counts(
    found: PlainRuleSet, tally: Tally, flagged_by: str | None, notes: list[Note], *, json: bool
) -> None:
    """`flagged_by` is None for rows without labels."""
    together = tally.together()
    document: dict[str, Any] = {
        "rows": together.total_rows,
        "matched": together.matched,
        "notes": worded(notes),
    }
    if flagged_by is not None:
        heading = wording.headline(tally, flagged_by, None)
        listing = wording.summary_listing(found.rules, tally)
        if found.origin.is_allow_list:
            heading, listing, _ = allow_card(found, tally)
        document |= {
            "anomalies": together.total_anomalies,
            "precision": together.precision,
            "recall": together.recall,
        }
        document["rules"] = list(map(describe_rule, found.rules))
    else:
        heading, listing = _matches(tally), wording.matches_listing(found.rules, tally)
        described = map(describe_rule, found.rules)
        document["rules"] = [
            {key: rule[key] for key in ("text", "conditions", "cautions", "matched")}
            for rule in described
        ]
    print_result(document if json else None, [heading, "", rules_table(listing)], notes)


def _check_output(out: Path, file: str, rules: Path, history: str | None) -> None:
    refuse_overwrite(out, file, rules, history)
    if Path(file).expanduser().resolve() in out.expanduser().resolve().parents:
        raise InputError(f"{out} would become part of the input; write it outside {file}.")
    table_format(out)
    require_writable(out)

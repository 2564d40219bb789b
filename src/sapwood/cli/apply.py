"""`sapwood apply`."""

import sys
from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, worded
from sapwood.base.output import refuse_overwrite, replacing, require_writable
from sapwood.base.words import counted, option
from sapwood.cli.flags import as_options
from sapwood.cli.given import GivenRules
from sapwood.cli.printing import print_result, tell
from sapwood.monitor.alerts import alerts_of
from sapwood.monitor.new_data import measured
from sapwood.monitor.new_rows import NewRows, open_new
from sapwood.prepare.flagging import has_labels
from sapwood.prepare.request import Request
from sapwood.report.records.spreadsheet import table_format, write_csv, write_table
from sapwood.report.terminal.progress import showing_progress
from sapwood.report.terminal.tables import rules_table
from sapwood.report.words.allow import allow_card
from sapwood.report.words.monitoring import blind_sentence
from sapwood.report.words.summary import headline, matches_listing, summary_listing
from sapwood.rules import rules_file
from sapwood.rules.measures import Tally
from sapwood.rules.rule import are_typed
from sapwood.rules.rule_set import PlainRuleSet, require_detecting
from sapwood.rules.rules_file import describe_rule


def run_apply(
    given: GivenRules,
    file: str,
    out: Path | None,
    flags: dict[str, Any],
    *,
    json: bool,
    alerts: bool = False,
) -> bool:
    """Whether a rule has gone blind. The rows are marked all the same."""
    rules, request = given.read(), Request(as_options(flags))
    labelled = has_labels(request.options)
    if out:
        _check_output(out, file, given.path, request.options["history"])
    if alerts:
        return _run_alerts(require_detecting(rules, "--alerts"), file, out, request, json=json)
    if request.options["per"] or (request.options["time"] and not are_typed(rules.rules)):
        raise InputError("--per and --time say how rows make alerts, so they need --alerts.")
    with showing_progress(request.run):
        data = open_new(rules, file, request.options)
        found, tally, flagged_by = measured(data)
        if out:
            with replacing(out) as draft:
                write_table(data.marked(typed=table_format(out) == ".parquet"), draft)
    notes = [*rules_file.edits_in(rules), *found.notes]
    if out or labelled or json:
        _print_counts(found, tally, flagged_by if labelled else None, notes, json=json)
    else:
        write_csv(data.marked(typed=False), sys.stdout.buffer)
        print_result(None, [], notes)
        tell(_matches(tally))
    return _tell_blind(data)


def _run_alerts(
    rules: PlainRuleSet, file: str, out: Path | None, request: Request, *, json: bool
) -> bool:
    """Give a row for each alert, where `apply` gives one for each row."""
    if has_labels(request.options) or request.options["weight"]:
        raise InputError(f"--alerts takes no {option('labels')}, --flag or --weight.")
    with showing_progress(request.run):
        alerts, data = alerts_of(rules, file, request.options)
        if out:
            with replacing(out) as draft:
                write_table([alerts], draft)
    notes = [*rules_file.edits_in(rules), *data.notes]
    summary = f"{counted(alerts.height, 'alert')}, from {counted(sum(alerts['rows']), 'row')}."
    if json:
        print_result({"alerts": alerts.to_dicts(), "notes": worded(notes)}, [], notes)
    elif out:
        print_result(None, [summary], notes)
    else:
        write_csv([alerts], sys.stdout.buffer)
        print_result(None, [], notes)
        tell(summary)
    return _tell_blind(data)


def _tell_blind(data: NewRows) -> bool:
    if blind := data.blind:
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
        heading = headline(tally, flagged_by, None)
        listing = summary_listing(found, tally)
        if found.origin.is_allow_list:
            heading, listing, _ = allow_card(found, tally)
        document |= {
            "anomalies": together.total_anomalies,
            "precision": together.precision,
            "recall": together.recall,
        }
        document["rules"] = list(map(describe_rule, found.rules))
    else:
        heading, listing = _matches(tally), matches_listing(found.rules, tally)
        described = map(describe_rule, found.rules)
        document["rules"] = [
            {key: rule[key] for key in ("text", "conditions", "cautions", "matched")}
            for rule in described
        ]
    print_result(document if json else None, [heading, "", rules_table(listing)], notes)


def _check_output(out: Path, file: str, rules: Path | None, history: str | None) -> None:
    refuse_overwrite(out, file, rules, history)
    if Path(file).expanduser().resolve() in out.expanduser().resolve().parents:
        raise InputError(f"{out} would become part of the input; write it outside {file}.")
    table_format(out)
    require_writable(out)

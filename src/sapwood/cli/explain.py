"""`sapwood explain`."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from sapwood.base.options import WhyOptions, defaults
from sapwood.base.output import outputs_in, write_together
from sapwood.base.words import anomalies, exact, option, printable
from sapwood.cli.compile import compiling_alongside
from sapwood.cli.flags import as_options
from sapwood.cli.printing import print_result, row_title, tell
from sapwood.findings import Findings
from sapwood.prepare.request import Request
from sapwood.prepare.steering import is_rules_file
from sapwood.prepare.study import prepare
from sapwood.report.page.report import render_report
from sapwood.report.records.findings import describe_findings, findings_frame
from sapwood.report.records.incidents import incidents_frame
from sapwood.report.records.spreadsheet import write_table
from sapwood.report.terminal.cards import below_the_rules, findings_card
from sapwood.report.terminal.incidents import largest_incidents
from sapwood.report.terminal.progress import showing_progress
from sapwood.report.terminal.reasons import few_reasons, reason_block, reason_blocks
from sapwood.report.terminal.tables import kinds_table, rules_table
from sapwood.report.words.notes import beyond_the_result, brief_notes
from sapwood.report.words.schema import guesses
from sapwood.rules import rules_text

_OUTPUTS = ("rules.json", "rules.txt", "reasons.csv", "incidents.csv", "report.html")
_REASONS_WITHOUT_RULES = 3


def run_explain(
    file: str, out: Path | None, flags: dict[str, Any], *, kinds: bool, json: bool
) -> None:
    request = Request(as_options(flags))
    outputs = outputs_in(out, _OUTPUTS, file, *filter(is_rules_file, flags["start"] or ()))
    with showing_progress(request.run), compiling_alongside(request.run, reasons=json or bool(out)):
        findings = Findings(prepare(file, request))
        heading, listing, _ = findings_card(findings)
        parts: list[RenderableType] = [heading]
        parts += ["", rules_table(listing)] if listing.lines else []
        parts += [] if json else [*below_the_rules(findings), *_what_is_left(findings, file, flags)]
        document = describe_findings(findings) if json else None
        if outputs:
            _write_outputs(findings, *outputs)
    if kinds:
        parts += ["", kinds_table(guesses(findings.study.schema), _examples(findings))]
    notes = findings.summary[0].notes
    print_result(document, parts, beyond_the_result(notes) if kinds else [])
    if not kinds:
        for line in brief_notes(notes, findings.rules, rest_in="--kinds"):
            tell(line)
    if out:
        tell(f"Wrote {', '.join(_OUTPUTS)} to {out}.")


def _write_outputs(
    findings: Findings, record: Path, text: Path, reasons: Path, incidents: Path, report: Path
) -> None:
    write_together(
        {
            report: lambda draft: draft.write_text(render_report(findings), "utf-8"),
            **rules_text.writers(findings.summary[0], record, text),
            reasons: lambda draft: write_table([findings_frame(findings)], draft),
            incidents: lambda draft: write_table([incidents_frame(findings.incidents)], draft),
        }
    )


def _what_is_left(findings: Findings, file: str, flags: dict[str, Any]) -> list[RenderableType]:
    """The anomalies that fit no rule, and the command that explains one of them."""
    if reasons := few_reasons(findings):
        return reason_blocks(reasons)
    left = [place for place, rule in enumerate(findings.first_rules) if rule is None]
    if not left or findings.study.only_noise:
        return []
    parts: list[RenderableType] = []
    if not findings.rules and largest_incidents(findings.incidents, has_rules=False):
        return ["", f"See all that changed in one with: {_why(file, '--incident 1', flags)}"]
    if not findings.rules:
        shown = left[:_REASONS_WITHOUT_RULES]
        for place, reason in zip(shown, findings.reasons.at(shown), strict=True):
            title = row_title(findings, int(findings.anomalies.rows.positions[place]))
            parts += ["", *reason_block(title, reason)]
    identifier = findings.anomalies.ids and findings.anomalies.ids[left[0]]
    row = exact(findings.anomalies.rows.positions[left[0]] if identifier is None else identifier)
    verb, command = "fits" if len(left) == 1 else "fit", _why(file, shlex.quote(row), flags)
    return [*parts, "", f"{anomalies(len(left))} {verb} no rule. See one with: {command}"]


def _why(file: str, subject: str, flags: dict[str, Any]) -> str:
    return printable(" ".join(["sapwood why", shlex.quote(file), subject, *_flags_for_why(flags)]))


def _flags_for_why(flags: dict[str, Any]) -> Iterable[str]:
    wanted = {"labels": None} | defaults(WhyOptions)
    for name, default in wanted.items():
        given = flags.get(name, default)
        if given != default and name not in ("progress", "n_jobs"):
            for value in given if isinstance(given, list) else [given]:
                yield option(name, value)
    yield from (option("ignore", flags[name]) for name in ("check", "group") if flags[name])


def _examples(findings: Findings) -> dict[str, object]:
    """Each column's first value. An ignored column has none, as it is not kept."""
    study = findings.study
    return {
        name: next(iter(study.guard.masked(name, values.drop_nulls().head(1)).to_list()), None)
        for name, values in study.population.glance().cells.items()
    }

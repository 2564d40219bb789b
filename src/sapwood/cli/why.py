"""`sapwood why`."""

from collections.abc import Sequence
from typing import Any

from rich.console import RenderableType

from sapwood.base.errors import InputError
from sapwood.cli.flags import as_options
from sapwood.cli.printing import print_result, row_title, sizes
from sapwood.findings import Findings
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.report.records.incidents import describe_incident
from sapwood.report.records.reasons import describe_reason
from sapwood.report.terminal.incidents import incident_block, incident_number
from sapwood.report.terminal.progress import showing_progress
from sapwood.report.terminal.reasons import reason_block
from sapwood.report.words.raw_lines import raw_lines


def run_why(
    file: str, rows: Sequence[str], incidents: Sequence[str], flags: dict[str, Any], *, json: bool
) -> None:
    if not rows and not incidents:
        raise InputError("Name a row, or an incident with --incident.")
    request = Request(as_options(flags))
    with showing_progress(request.run):
        findings = Findings(prepare(file, request))
        positions = [position for row in rows for position in findings.anomalies.locate(row)]
        reasons = [findings.reasons.why(position) for position in positions]
        numbers = [incident_number(findings.incidents, typed) for typed in incidents]
    parts: list[RenderableType] = []
    entries = []
    for position, reason in zip(positions, reasons, strict=True):
        flagged = findings.anomalies.place_of(position) is not None
        parts += [
            "",
            *reason_block(
                row_title(findings, position) + ("" if flagged else ", not flagged"), reason
            ),
        ]
        identity = (
            {"id": findings.anomalies.id_of(position)} if findings.study.options["id"] else {}
        )
        entries.append({"row": position, **identity, "flagged": flagged, **describe_reason(reason)})
    for number in numbers:
        parts += ["", *incident_block(findings.incidents, number, raw_lines(findings, number))]
    notes = [*findings.study.notes, *findings.reasons.notes]
    document = sizes(findings.study.population.totals, notes) | {"reasons": entries}
    if numbers:
        document["incidents"] = [describe_incident(findings.incidents, n) for n in numbers]
    print_result(document if json else None, parts[1:], notes)

"""What each command does and prints. Results go to standard output, notes to standard error."""

import shlex
import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import RenderableType

from sapwood.base.errors import InputError, require_choice
from sapwood.base.options import ExplainKeywords
from sapwood.base.output import refuse_overwrite, to_json, write_text
from sapwood.base.words import anomalies, counted, exact, option, printable
from sapwood.cli.flags import COLUMNS, CONDITIONS, FILES, LABELS, RUNNING, SCORES, as_keywords
from sapwood.rules.document import describe_rule
from sapwood.rules.measures import MEASURES
from sapwood.rules.ruleset import load
from sapwood.search.forest.growing import Growth
from sapwood.search.reasons.reason import describe_reason
from sapwood.table.table import as_number
from sapwood.tasks.applying import measured
from sapwood.tasks.findings import Findings
from sapwood.tasks.growing import forest_of
from sapwood.tasks.new_data import open_new
from sapwood.tasks.study import Request, prepare
from sapwood.views import wording
from sapwood.views.notebook import findings_card
from sapwood.views.progress import showing_progress
from sapwood.views.spreadsheet import write_csv, write_table
from sapwood.views.terminal import kinds_table, reason_block, rules_table, show

__all__ = ["Growth", "Ranking", "apply", "explain", "forest", "why"]

_OUTPUTS = ("rules.json", "reasons.csv", "report.html")
_REASONS_WITHOUT_RULES = 3


class Ranking(NamedTuple):
    tau: float
    rival_support: float
    by: str
    floors: Sequence[str]
    shown: int


def explain(file: str, out: Path | None, flags: dict[str, Any], *, kinds: bool, json: bool) -> None:
    request = _request(flags)
    outputs = [out / name for name in _OUTPUTS] if out else []
    for path in outputs:
        refuse_overwrite(path, file)
    if out and out.exists() and not out.is_dir():
        raise InputError(f"--out takes a folder, and {out} is a file.")
    with showing_progress(request.run):
        findings = Findings(prepare(file, request))
        heading, listing, _ = findings_card(findings)
        parts: list[RenderableType] = [heading]
        parts += ["", rules_table(listing)] if listing.lines else []
        parts += [] if json else _what_is_left(findings, file, flags)
        document = findings.describe() if json else None
        if outputs:
            from sapwood.views.report import render_report

            page = render_report(findings)
            findings.rules.save(outputs[0])
            write_table([findings.frame()], outputs[1])
            write_text(outputs[2], page)
    parts += ["", kinds_table(findings.study.kinds)] if kinds else []
    _print(
        document,
        parts,
        [note for note in findings.rules.notes if json or not note.startswith("No rule ")],
    )
    if out:
        _tell(f"Wrote {', '.join(_OUTPUTS)} to {out}.")


def _what_is_left(findings: Findings, file: str, flags: dict[str, Any]) -> list[RenderableType]:
    """The anomalies that fit no rule, and the command that explains one of them."""
    left = [place for place, rule in enumerate(findings.first_rules) if rule is None]
    if not left:
        return []
    parts: list[RenderableType] = []
    if not findings.rules:
        for place, reason in zip(
            left, findings.reasons_at(left[:_REASONS_WITHOUT_RULES]), strict=False
        ):
            parts += [
                "",
                *reason_block(_name(findings, int(findings.odd.positions[place])), reason),
            ]
    identifier = findings.ids and findings.ids[left[0]]
    row = exact(findings.odd.positions[left[0]] if identifier is None else identifier)
    command = " ".join(["sapwood why", shlex.quote(file), shlex.quote(row), *_flags_for_why(flags)])
    verb = "fits" if len(left) == 1 else "fit"
    return [
        *parts,
        "",
        printable(f"{anomalies(len(left))} {verb} no rule. See one with: {command}"),
    ]


def _flags_for_why(flags: dict[str, Any]) -> Iterable[str]:
    for flag in (*LABELS, *SCORES, *COLUMNS, *CONDITIONS, *FILES, *RUNNING):
        given = flags[flag.name]
        if given != flag.default and flag.name not in ("progress", "n_jobs"):
            for value in given if isinstance(given, list) else [given]:
                yield option(flag.name, None if value is True else value)
    if flags["check"]:
        yield option("ignore", flags["check"])


def why(file: str, rows: Sequence[str], flags: dict[str, Any], *, json: bool) -> None:
    request = _request(flags)
    with showing_progress(request.run):
        findings = Findings(prepare(file, request))
        positions = [position for row in rows for position in findings.locate(row)]
        reasons = [findings.why(position) for position in positions]
    parts: list[RenderableType] = []
    entries = []
    for position, reason in zip(positions, reasons, strict=True):
        flagged = findings.place_of(position) is not None
        parts += [
            "",
            *reason_block(_name(findings, position) + ("" if flagged else ", not flagged"), reason),
        ]
        identity = {"id": findings.id_of(position)} if request.columns.id else {}
        entries.append({"row": position, **identity, "flagged": flagged, **describe_reason(reason)})
    document = _sizes(findings.rows, findings.anomalies, findings.study.notes) | {
        "reasons": entries
    }
    _print(document if json else None, parts[1:], findings.study.notes)


def forest(
    file: str, growth: Growth, ranking: Ranking, flags: dict[str, Any], *, json: bool
) -> None:
    request = _request(flags)
    require_choice("--rank", ranking.by, MEASURES)
    floors = [
        (measure, as_number(number))
        for measure, _, number in (text.partition("=") for text in ranking.floors)
    ]
    with showing_progress(request.run):
        grown, study = forest_of(file, request, growth)
        rules = aggregated = grown.aggregate(ranking.tau, ranking.rival_support).rank(ranking.by)
    for measure, floor in floors:
        if floor is None:
            raise InputError("--above takes MEASURE=N, such as lift=1.")
        rules = rules.filter(measure, above=floor)
    tally, shown = study.population.tally([]), rules[: ranking.shown]
    heading = (
        f"{wording.size_sentence(tally, study.flagged_by)}  "
        f"{counted(len(grown), 'sapling')} aggregate to "
        f"{counted(len(aggregated), 'rule')}{f', {len(rules):,} of them kept' if floors else ''}; "
        f"the best {len(shown):,} by {ranking.by}:"
    )
    document = _sizes(int(tally.totals.sum()), int(tally.totals[1]), rules.notes)
    document |= {"saplings": len(grown), "rules": list(map(describe_rule, rules))}
    _print(
        document if json else None,
        [heading, "", rules_table(wording.measures_listing(shown))],
        rules.notes,
    )


def apply(path: Path, file: str, out: Path | None, flags: dict[str, Any], *, json: bool) -> None:
    rules, request = load(path), _request(flags)
    labelled = request.flags.labels is not None
    if out:
        refuse_overwrite(out, file, path)
    with showing_progress(request.run):
        data = open_new(rules, file, request.files, request.flags)
        counted_rules, tally, flagged_by = measured(data)
        if out:
            write_table(data.marked(typed=out.suffix.lower() == ".parquet"), out)
    together, notes = (
        tally.together(),
        [*(note for note in rules.notes if " was edited" in note), *data.notes],
    )
    matches = f"{together.matched:,} of {counted(together.total_rows, 'row')} match a rule."
    if not (out or labelled or json):
        write_csv(data.marked(typed=False), sys.stdout.buffer)
        _print(None, [], notes)
        _tell(matches)
        return
    document: dict[str, Any] = {
        "rows": together.total_rows,
        "matched": together.matched,
        "notes": notes,
    }
    if labelled:
        heading = wording.headline(tally, flagged_by, None)
        listing = wording.summary_listing(counted_rules, tally)
        document |= {
            "anomalies": together.total_anomalies,
            "precision": together.precision,
            "recall": together.recall,
        }
        document["rules"] = list(map(describe_rule, counted_rules))
    else:
        heading, listing = matches, wording.matches_listing(counted_rules, tally)
        described = map(describe_rule, counted_rules)
        document["rules"] = [
            {key: rule[key] for key in ("text", "conditions", "matched")} for rule in described
        ]
    _print(document if json else None, [heading, "", rules_table(listing)], notes)


def _name(findings: Findings, position: int) -> str:
    return wording.row_name(position, findings.study.request.columns.id, findings.id_of(position))


def _request(flags: dict[str, Any]) -> Request:
    labels, keywords = as_keywords(flags)
    if hasattr(signal, "siginterrupt"):  # Polars turns this off, and Ctrl-C then waits for input
        signal.siginterrupt(signal.SIGINT, True)
    keywords.setdefault("progress", sys.stderr.isatty())
    return Request.of(labels, keywords, ExplainKeywords)


def _sizes(rows: int, odd: int, notes: Sequence[str]) -> dict[str, Any]:
    return {"rows": rows, "anomalies": odd, "notes": list(notes)}


def _print(
    document: dict[str, Any] | None, parts: Sequence[RenderableType], notes: Sequence[str]
) -> None:
    if document is None:
        show(parts)
    else:
        sys.stdout.write(to_json(document))
    sys.stdout.flush()
    for note in notes:
        _tell(f"Note: {note}")


def _tell(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")

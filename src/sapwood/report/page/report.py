"""The report: one self-contained page."""

from collections.abc import Sequence
from typing import Any

from sapwood.base.notes import Note, worded
from sapwood.base.options import ExplainOptions, FlagOptions, TableOptions, as_tuple, declared
from sapwood.base.running import stage
from sapwood.base.version import VERSION
from sapwood.base.words import anomalies, counted, exact, percent, printable
from sapwood.findings import Findings
from sapwood.incidents.finding import gathering_of
from sapwood.report.charts import captions
from sapwood.report.charts.chart import Chart, charts_of
from sapwood.report.charts.drawing import drawing_of
from sapwood.report.page.contents import Listed, Report, warnings_on
from sapwood.report.page.excerpts import excerpt
from sapwood.report.page.picture import picture_of
from sapwood.report.page.queries import queries_for
from sapwood.report.page.templating import render
from sapwood.report.page.timeline import incidents_section
from sapwood.report.words.held_out import delay_sentence
from sapwood.report.words.notes import warnings_in
from sapwood.report.words.reason_influence import influence_sentences
from sapwood.report.words.reasons import evidence_and_counts, grade
from sapwood.report.words.schema import schema_line
from sapwood.report.words.slices import slice_sentence
from sapwood.report.words.summary import cautions_on, findings_headline, mean_scores
from sapwood.rules.condition import tested_columns
from sapwood.rules.phrases import abridged
from sapwood.rules.rule import PlainRule, windows_in

_LEAST_SHARE = 0.005  # of the importance; any less rounds to none


def render_report(findings: Findings) -> str:
    (saved, tally), study, report = findings.summary, findings.study, Report(findings)
    rules, held_out = saved.rules, saved.held_out
    is_counted = bool(study.options["weight"]) and findings.anomalies.has_positions
    importance = findings.reasons.importance(report.weighed)
    listed = [_entry(findings, row) for row in report.listed]
    notes = [*saved.notes, *findings.reasons.notes]
    with stage("Drawing the report"):
        charts = charts_of(rules, study.population, study.guard) if rules else []
        cards = [_card(report, number, chart) for number, chart in enumerate(charts, 1)]
        gathering = gathering_of(findings.incidents)
        incidents = gathering and incidents_section(gathering, findings)
    named = findings.reasons.columns([row.place for row in report.listed])
    return render(
        "report.html",
        source=printable(study.origin.path.name) if study.origin.path else None,
        warnings=_warnings(notes, rules),
        headline=findings_headline(findings).split("\n"),
        delay=delay_sentence(held_out.by_episode) if held_out else "",
        scope=printable(findings.scope),
        schema=schema_line(study.schema),
        has_scores=bool(saved.mean_scores),
        total=findings.anomalies.count,
        listable=len(findings.anomalies.rows.positions) if is_counted else findings.anomalies.count,
        is_counted=is_counted,
        together=tally.together(),
        cards=cards,
        incidents=incidents,
        importance=[(name, share) for name, share in importance.items() if share >= _LEAST_SHARE],
        by_detector=findings.reasons.asks_detector,
        weighed=len(report.weighed),
        named=list(named.items()),
        has_positions=findings.anomalies.has_positions,
        has_all_values=report.has_all_values,
        listed=listed,
        columns=list(map(printable, report.columns)) if report.has_all_values else [],
        when_and_who=list(map(printable, report.when_and_who)),
        notes=worded(notes),
        settings=_settings(findings),
        kinds=study.kinds,
        version=VERSION,
        **{f.__name__: f for f in (anomalies, counted, percent, printable)},
    )


def _warnings(notes: Sequence[Note], rules: Sequence[PlainRule]) -> list[tuple[str, list[int]]]:
    """Each kind of warning, and the numbers of the rules that it affects."""
    found = []
    for template in dict.fromkeys(note.template for note in warnings_in(notes)):
        alike = [note for note in notes if note.template == template]
        numbers = [number for number, rule in enumerate(rules, 1) if warnings_on(rule, alike)]
        found.append((" ".join(worded(alike)), numbers))
    return found


def _row_name(findings: Findings, place: int) -> str:
    known, column = findings.anomalies, findings.study.options["id"]
    named = printable(f"{column} {excerpt(known.ids[place]) or 'missing'}") if known.ids else ""
    if not known.has_positions:
        return named or "A row"
    return f"Row {known.rows.positions[place]}" + (f" ({named})" if named else "")


def _entry(findings: Findings, row: Listed) -> dict[str, Any]:
    """For the page's script. A row with every value gives them in the order of `columns`."""
    reason = row.reason
    return {
        "name": _row_name(findings, row.place),
        "rules": row.rules,
        "incident": row.incident,
        "reason": str(reason),
        "verdict": grade(reason),
        "chance": round(reason.chance, 4),
        "evidence": evidence_and_counts(reason),
        "alternatives": list(map(str, reason.alternatives)),
        "influence": influence_sentences(reason) if row.weighed else [],
        "named": list(map(printable, row.named)),
        "values": list(row.values.values()),
    }


def _card(report: Report, number: int, chart: Chart) -> dict[str, Any]:
    findings, at = report.findings, number - 1
    (saved, tally), rule = findings.summary, findings.rules[at]
    return {
        "rule": rule,
        "text": abridged(rule.conditions),
        "scores": mean_scores(saved.mean_scores.get(rule)),
        "new": int(tally.first[at, 1]),
        "so_far": tally.together(number),
        "warnings": worded(warnings_on(rule, saved.notes)),
        "cautions": cautions_on(saved, at),
        "slice": slice_sentence(rule),
        "terms": [(w.name, captions.meaning(w)) for w in windows_in([PlainRule(rule.conditions)])],
        "check": findings.checks and _check(findings, findings.checks[at]),
        "examples": [(_row_name(findings, p), row) for p, row in report.examples(number).items()],
        "lists": [
            (tested_columns(c)[0], len(c.value), ", ".join(map(exact, c.value)))
            for c in rule.conditions
            if "…" in abridged([c]) and isinstance(c.value, tuple)
        ],
        "picture": picture_of(drawing_of(chart)),
        "subject": captions.subject(chart),
        "finding": captions.finding(chart),
        "small_print": captions.small_print(chart),
        "queries": queries_for(saved, number),
    }


def _check(findings: Findings, counts: dict[str, int]) -> tuple[str | None, list[tuple[Any, int]]]:
    shown = [(excerpt(value), rows) for value, rows in counts.items()]
    return findings.study.options["check"], shown


def _settings(findings: Findings) -> dict[str, str]:
    options: dict[str, Any] = dict(findings.study.options)
    options["missing"] = [code for codes in options["missing"].values() for code in codes]
    left_out = {*declared(FlagOptions)} - {*declared(TableOptions)} | {"n_jobs", "progress"}
    shown = [name for name in declared(ExplainOptions) if name not in left_out]
    given = {name: ", ".join(map(exact, as_tuple(options[name]))) for name in shown}
    given = {"flagged by": findings.study.flagged_by} | given
    return {name: text for name, text in given.items() if text}

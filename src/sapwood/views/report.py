"""The report: one self-contained page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood.base.errors import InputError
from sapwood.base.notes import worded
from sapwood.base.options import ExplainOptions, FlagOptions, TableOptions, as_tuple, declared
from sapwood.base.running import stage
from sapwood.base.version import VERSION
from sapwood.base.words import anomalies, exact, percent, printable, rounded, shorten
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql import rule_sql
from sapwood.expr.evaluate import all_hold
from sapwood.expr.measures import Tally
from sapwood.expr.rule import PlainRule
from sapwood.search.reasons.reason import strength
from sapwood.tasks.findings import Findings
from sapwood.views import wording
from sapwood.views.plots import ANOMALY, RULE, draw_rule
from sapwood.views.reasons import count_sentence
from sapwood.views.templating import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LISTED = 20_000
_EXAMPLES = 3
_INK = "#7d8590"  # reads on a light page and on a dark one
_STYLE = dict.fromkeys(
    ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK
)


def render_report(findings: Findings) -> str:
    (rules, tally), study = findings.summary, findings.study
    together, listed = tally.together(), _listed_anomalies(findings)
    with stage("Drawing the report"):
        cards = [_rule_card(findings, at) for at in range(len(rules.rules))]
        curve = (
            _picture(lambda ax: _draw_coverage(ax, tally), height=2.6)
            if len(rules.rules) > 1
            else None
        )
    counts = _column_counts(findings, len(listed))
    return render(
        "report.html",
        source=printable(study.origin.path.name) if study.origin.path else None,
        size=wording.size_sentence(tally, study.flagged_by),
        coverage=wording.coverage_sentence(tally, rules.held_out),
        total=findings.anomalies.count,
        together=together,
        held_out=rules.held_out,
        uncovered=findings.anomalies.count - together.anomalies,
        cards=cards,
        curve=curve,
        steps=[tally.together(count + 1) for count in range(len(rules.rules))],
        dialects=list(DIALECTS),
        listed=listed,
        column_counts=counts,
        notes=[printable(note) for note in worded(rules.notes)],
        settings=_settings(findings),
        kinds={printable(name): kind for name, kind in study.kinds.items()},
        version=VERSION,
        percent=percent,
        anomalies=anomalies,
    )


def _row_name(findings: Findings, place: int) -> str:
    position = (
        int(findings.anomalies.rows.positions[place]) if findings.anomalies.has_positions else None
    )
    identifier = findings.anomalies.ids and findings.anomalies.ids[place]
    return wording.row_name(position, findings.study.request.options["id"], identifier) or "A row"


def _listed_anomalies(findings: Findings) -> list[dict[str, Any]]:
    reasons = findings.reasons.at(range(min(findings.anomalies.rows.table.height, MOST_LISTED)))
    return [
        {
            "name": _row_name(findings, place),
            "rule": findings.first_rules[place],
            "reason": str(reason),
            "strength": strength(reason),
            "chance": round(reason.chance, 4),
            "evidence": f"{reason.evidence} {count_sentence(reason)}".strip(),
            "alternatives": list(map(str, reason.alternatives)),
        }
        for place, reason in enumerate(reasons)
    ]


def _column_counts(findings: Findings, listed: int) -> list[tuple[str, int]]:
    counts = findings.reasons.columns(range(listed))
    return [(printable(name), count) for name, count in list(counts.items())[:10]]


def _rule_card(findings: Findings, at: int) -> dict[str, Any]:
    rule, table = findings.rules[at], findings.anomalies.rows.table
    matched = np.flatnonzero(all_hold(rule.conditions, table))
    places = sorted(matched.tolist(), key=lambda place: findings.first_rules[place] != at + 1)[
        :_EXAMPLES
    ]
    sample, check = findings.study.population.sample(), findings.study.request.options["check"]
    return {
        "rule": rule,
        "new": int(findings.summary[1].first[at, 1]),
        "check": findings.checks
        and printable(f"{check}: {wording.breakdown(findings.checks[at])}"),
        "columns": [printable(name) for name in rule.columns],
        "examples": [
            (_row_name(findings, p), [_cell(table.cells[name][p]) for name in rule.columns])
            for p in places
        ],
        "lists": [
            (printable(c.columns[0]), ", ".join(map(_cell, c.value)))
            for c in rule.conditions
            if "…" in str(c) and isinstance(c.value, tuple)
        ],
        "picture": _picture(lambda ax: draw_rule(rule, sample, ax)),
        "sql": {dialect: _sql(rule, dialect) for dialect in DIALECTS},
    }


def _cell(value: object) -> str:
    return "missing" if value is None else printable(shorten(rounded(value)[0]))


def _sql(rule: PlainRule, dialect: str) -> str:
    try:
        return rule_sql(rule.conditions, dialect)
    except InputError as error:
        return f"-- {printable(str(error))}"


def _settings(findings: Findings) -> dict[str, str]:
    options: dict[str, Any] = dict(findings.study.request.options)
    options["missing"] = [code for codes in options["missing"].values() for code in codes]
    left_out = {*declared(FlagOptions)} - {*declared(TableOptions)} | {"n_jobs", "progress"}
    shown = [name for name in declared(ExplainOptions) if name not in left_out]
    given = {name: ", ".join(map(exact, as_tuple(options[name]))) for name in shown}
    given = {"flagged by": findings.study.flagged_by} | given
    return {name: printable(text) for name, text in given.items() if text}


def _draw_coverage(ax: "Axes", tally: Tally) -> None:
    counts = range(1, len(tally.matched) + 1)
    steps = [tally.together(count) for count in counts]
    ax.plot(
        counts,
        [step.recall for step in steps],
        "o-",
        color=ANOMALY,
        label="anomalies covered",
        clip_on=False,
    )
    ax.plot(
        counts,
        [step.precision for step in steps],
        "s-",
        color=RULE,
        label="precision",
        clip_on=False,
    )
    ax.set(xlabel="rules used", xticks=counts[:: 1 + len(counts) // 20], ylim=(0, 1))
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right")


def _picture(draw: Callable[["Axes"], object], height: float = 3.3) -> str:
    """A transparent PNG as a data address."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    png = io.BytesIO()
    with mpl.rc_context(_STYLE | {"font.size": 9}), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings(
            "ignore", "Glyph .* missing"
        )  # the page's own text shows every name
        figure = Figure(figsize=(5.0, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(png, format="png", dpi=170, transparent=True, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()

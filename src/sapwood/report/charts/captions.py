"""What to see in a rule's picture, and what the picture leaves out."""

from sapwood.base.arrays import Ints
from sapwood.base.words import anomalies, counted, printable
from sapwood.report.charts.chart import Bars, Chart, Histogram, Scatter
from sapwood.rules.rule import PlainRule
from sapwood.rules.tests import Containment
from sapwood.rules.window import USUAL_ROWS, Window, span_text


def subject(chart: Chart) -> str:
    names = " against ".join(dimension.name for dimension in reversed(chart.dimensions))
    kind = {Histogram: "Histogram of", Bars: "Rows by", Scatter: "Scatter of"}[type(chart)]
    among = f", among the rows with {PlainRule(chart.context)}" if chart.context else ""
    return printable(f"{kind} {names}{among}.")


def meaning(window: Window) -> str:
    """What a term over earlier rows is, to follow its name."""
    same = f" with the same {window.per.name}" if window.per else ""
    season = f" at the same {window.season}" if window.season else ""
    return window.statistic.meaning.format(
        of=window.of and window.of.name,
        span=window.span and span_text(window.span),
        same=same,
        where=f" where {window.filter_text}" if window.where else "",
        usual=f"its median in the previous {USUAL_ROWS} rows{same}{season}",
    )


def finding(chart: Chart) -> str:
    ringed = isinstance(chart, Scatter) and chart.matched[0]
    return (
        f"The rule is shaded: it holds {_rows(chart.matched)}{' (ringed)' if ringed else ''}, "
        f"and leaves out {_rows(chart.among - chart.matched)}."
    )


def small_print(chart: Chart) -> str:
    """Empty where the picture shows every row once."""
    sentences = [_sampling(chart)] if isinstance(chart, Scatter) else []
    if gaps := int((chart.among - chart.placed).sum()):
        sentences.append(f"Not drawn: {counted(gaps, 'row')} without a value.")
    if isinstance(chart, Bars) and chart.counts.sum() > chart.among.sum():
        is_word = chart.dimensions[0].condition.op in Containment.ops
        sentences.append(f"A row {'with' if is_word else 'in'} several counts under each.")
    return " ".join(filter(None, sentences))


def _sampling(chart: Scatter) -> str:
    kinds = (
        (len(chart.normal) + len(chart.false_alarms), chart.placed[0], "normal rows"),
        (len(chart.anomalies), chart.placed[1], "anomalies"),
        (len(chart.false_alarms), chart.matched[0], "false alarms"),
    )
    parts = [f"{drawn:,} of {rows:,} {name}" for drawn, rows, name in kinds if drawn < rows]
    every = (
        " Every false alarm is drawn." if 0 < len(chart.false_alarms) == chart.matched[0] else ""
    )
    return f"The dots are a sample: {', '.join(parts)}.{every}" if parts else ""


def _rows(counts: Ints) -> str:
    normal, odd = map(int, counts)
    return (
        f"{anomalies(odd) if odd else 'no anomaly'} and "
        f"{counted(normal, 'normal row') if normal else 'no normal row'}"
    )

"""Time and memory on real logs: beside a script, call by call, and at ten times the size.

Name `script`, `calls`, `commands` or `growth` to run only those. Times are processor seconds on
one thread, which other work on the machine sways less than it does the clock. Each measurement
has a process of its own, so that its peak memory is its own. It needs Linux.
"""

import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import sapwood
from benchmarks.alerts import write_parts
from benchmarks.common import print_table, verdict

SMALL, LARGE = "lines/auth_bruteforce_raw", "alerts/web_scans"
SPARSE = ("alerts/cowrie_success", "alerts/dcsync")
LABELLED, UNLABELLED = {"labels": "label"}, {"ignore": "label"}
COMMANDS = (
    "explain FILE LABEL",
    "explain FILE LABEL --out DIR",
    "why FILE 0 LABEL",
    "forest FILE LABEL",
    "allow FILE LABEL",
    "apply RULES FILE --out CSV",
    "monitor RULES FILE LABEL",
    "export RULES --to duckdb --table log",
)
REPEATS = 3
ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# A process starts with its parent's peak, so a small process in between does the measuring.
USAGE_SCRIPT = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
if done.returncode not in (0, 1):  # 1 is drift
    sys.exit(done.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)
"""


def script(path, options):
    """What an analyst would write in Sapwood's place, by the quickest means that pandas has."""
    if path.suffix == ".csv":
        frame = pd.read_csv(path, engine="pyarrow")
    else:
        frame = pd.read_json(path, lines=True, engine="pyarrow")
    labels = frame.pop("label").to_numpy() == 1
    rows = np.column_stack([codes_of(frame[name]) for name in frame])
    if options == LABELLED:
        import lightgbm

        settings = {"objective": "binary", "verbose": -1}
        trees = lightgbm.train(settings, lightgbm.Dataset(rows, labels), num_boost_round=100)
        return trees.predict(rows[labels], pred_contrib=True)  # LightGBM's own TreeSHAP
    import shap
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(random_state=0).fit(rows)
    oddest = np.argsort(forest.score_samples(rows))[: len(rows) // 100]
    return shap.TreeExplainer(forest).shap_values(rows[oddest])


def codes_of(column):
    try:
        return pd.factorize(column)[0]
    except TypeError:  # it holds lists
        return pd.factorize(column.map(tuple, na_action="ignore"))[0]


def reasons(path, options):
    return sapwood.explain(path, **options, n_jobs=1).to_frame()


def everything(path, options):
    result = sapwood.explain(path, **options, n_jobs=1)
    result.to_html(path.with_suffix(".html"))
    return result.to_frame(), result.incidents_frame()


def timed(work):
    """Give the processor time that the work takes, and its result."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def apart(work, *arguments):
    """Give the work's result from a new process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(with_peak, work, *arguments).result()


def with_peak(work, *arguments):
    warnings.simplefilter("ignore")
    result = work(*arguments)
    # Unlike `ru_maxrss`, this does not begin at the parent's peak.
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return result, int(kilobytes) * 1024 / 1e9


def when_warm(work, small, path, options, repeats):
    """The median time, once a small file has made the work load all that it needs."""
    work(small, options)
    return statistics.median(timed(partial(work, path, options))[0] for _ in range(repeats))


def beside_the_script(fit):
    cases = [(name, LABELLED) for name in (LARGE, *SPARSE)] + [(n, UNLABELLED) for n in SPARSE]
    smallest = fit(SPARSE[-1])  # to warm up on: SHAP fails on a forest of one column

    def row(name, options):
        (ours, our_peak), (theirs, their_peak) = (
            apart(when_warm, work, smallest, fit(name), options, REPEATS)
            for work in (reasons, script)
        )
        figures = f"{ours:.1f} s, {our_peak:.2f} GB", f"{theirs:.2f} s, {their_peak:.2f} GB"
        met = verdict(ours <= 2 * theirs and our_peak < 1)
        return title(name, options), *figures, f"{ours / theirs:.1f}×", met

    headings = ["log", "Sapwood", "script", "ratio", "≤ 2×, < 1 GB"]
    print_table(headings, (row(*case) for case in cases))


def title(name, options):
    return Path(name).name + ("" if options == LABELLED else ", no labels")


def time_calls(path, options):
    """Each call's time. A later one reuses what an earlier one has worked out, as in a session."""
    times = {}

    def call(name, work, *arguments, **keywords):
        times[name], result = timed(partial(work, *arguments, **keywords))
        return result

    alone, frame = options | {"n_jobs": 1}, pd.read_csv(path)
    labels = frame.pop("label") == 1
    call("summarize", sapwood.summarize, path, **alone)
    call("grow_forest", sapwood.grow_forest, path, **alone)
    result = call("explain", sapwood.explain, path, **alone)
    call("Explanation.why", result.why, int(result.flagged.argmax()))
    call("Explanation.to_frame", result.to_frame)
    call("Explanation.plot_importance", result.plot_importance)
    call("Explanation.incidents_frame", result.incidents_frame)
    call("Explanation.to_dict", result.to_dict)
    call("Explanation.to_html", result.to_html, path.with_suffix(".html"))
    rules = result.rules
    del result
    for name in ("predict", "apply", "alerts", "monitor"):
        call(f"RuleSet.{name}", getattr(rules, name), frame)
    if options != LABELLED:
        return times

    for name in ("measure", "select", "refine", "with_alternatives", "plot"):
        call(f"RuleSet.{name}", getattr(rules, name), frame, labels)
    call("RuleSet.to_sql", rules.to_sql, "duckdb", table="log")
    call("RuleSet.save", rules.save, path.with_suffix(".json"))
    call("load", sapwood.load, path.with_suffix(".json"))
    call("allow_list", sapwood.allow_list, frame, labels, n_jobs=1)
    call("SaplingRuleClassifier.fit", sapwood.SaplingRuleClassifier(n_jobs=1).fit, frame, labels)
    explainer = call("Explainer", sapwood.Explainer, frame[~labels], n_jobs=1)
    call("Explainer.why", explainer.why, frame[labels].head(100))
    return times


def warm_calls(small, path, options):
    time_calls(small, options)
    return time_calls(path, options)


def calls(fit):
    cases = [(name, options) for options in (LABELLED, UNLABELLED) for name in (SMALL, LARGE)]
    runs = [apart(warm_calls, fit(SMALL), fit(name), options) for name, options in cases]
    rows = [
        [f"`{call}`", *(f"{times[call]:.2f}" if call in times else "" for times, _ in runs)]
        for call in runs[0][0]
    ]
    peaks = ["peak of them all, GB", *(f"{peak:.2f}" for _, peak in runs)]
    print_table(["seconds", *(title(*case) for case in cases)], [*rows, peaks])


def run_command(words):
    """Give the time and the peak memory of the command's whole process."""
    line = [sys.executable, "-c", USAGE_SCRIPT, sys.executable, "-m", "sapwood", *words]
    figures = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout
    return map(float, figures.split())


def commands(fit):
    cases = [(name, options) for options in (LABELLED, UNLABELLED) for name in (SMALL, LARGE)]

    def cell(line, name, options):
        if options != LABELLED and line.startswith("allow"):
            return ""
        folder = fit(name).parent / title(name, options)
        label = ["--label" if options == LABELLED else "--ignore", "label"]
        meanings = {
            "FILE": [fit(name)],
            "LABEL": label,
            "DIR": [folder],
            "RULES": [folder / "rules.json"],
            "CSV": [folder / "marked.csv"],
        }
        words = [str(part) for word in line.split() for part in meanings.get(word, [word])]
        words += [] if "RULES" in line else ["--n-jobs", "1"]
        return "{:.1f} s, {:.2f} GB".format(*run_command(words))

    rows = (
        [f"`{line.replace(' LABEL', '')}`", *(cell(line, *case) for case in cases)]
        for line in COMMANDS
    )
    print_table(["command", *(title(*case) for case in cases)], rows)


def growth(fit):
    def row(name, options):
        whole, tenth = fit(name), fit(name).with_stem("tenth")
        lines = whole.read_bytes().splitlines(keepends=True)
        tenth.write_bytes(b"".join(lines[::10]))  # the first of them is any header
        if options == LABELLED and name in SPARSE:  # which must keep its few anomalies
            kept = (line for at, line in enumerate(lines) if not at % 10 or b'"label": 1' in line)
            tenth.write_bytes(b"".join(kept))
        (few, small_peak), (many, peak) = (
            apart(when_warm, everything, fit(SMALL), path, options, 1) for path in (tenth, whole)
        )
        slower, larger = many / few, peak / small_peak
        figures = f"{many:.1f} s, {slower:.1f}×", f"{peak:.2f} GB, {larger:.1f}×"
        return title(name, options), *figures, verdict(max(slower, larger) <= 12 and peak < 1)

    rows = (row(name, how) for how in (LABELLED, UNLABELLED) for name in (LARGE, *SPARSE))
    print_table(["log", "time", "peak memory", "≤ 12×, < 1 GB"], rows)


CASES = {"script": beside_the_script, "calls": calls, "commands": commands, "growth": growth}


def main():
    os.environ.update(ONE_THREAD, MPLBACKEND="agg")
    with TemporaryDirectory() as root:
        paths = {}
        for name in (SMALL, LARGE, *SPARSE):
            Path(root, name).mkdir(parents=True)
            paths[name] = write_parts(name, Path(root, name))[0]
        for case in sys.argv[1:] or CASES:
            CASES[case](paths.get)


if __name__ == "__main__":
    main()

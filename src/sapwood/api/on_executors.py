"""Reasons for a Spark frame, worked out where the rows are."""

from typing import Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.table import Table
from sapwood.base.words import option
from sapwood.findings import Findings
from sapwood.report.records.findings import id_name
from sapwood.report.records.reasons import reasons_frame
from sapwood.rules.evaluate import first_rules


def reasons_on_executors(findings: Findings) -> Any:
    if (key := findings.study.options["id"]) is None:
        raise InputError(
            "Rows in Spark have no positions, so name a column that identifies them "
            f"with {option('id')}."
        )
    rules, reasons_of = list(findings.rules), findings.reasons.for_workers()

    def explain(table: Table) -> pl.DataFrame:  # Spark sends a large closure as a broadcast
        numbers = [number or None for number in first_rules(rules, table).tolist()]
        return reasons_frame(numbers, reasons_of(table))

    return findings.study.population.map_anomalies(explain, key, id_name(key))

"""Reasons for a Spark frame, worked out where the rows are."""

from typing import Any

import numpy as np
import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.words import option
from sapwood.engines.in_sql import InEngine
from sapwood.engines.spark import SparkEngine
from sapwood.findings import Findings
from sapwood.reasons.influence import Inquiry
from sapwood.reasons.reasoner import Context
from sapwood.report.records import REASON_COLUMNS, id_name, reasons_frame
from sapwood.rules.evaluate import first_rules


def reasons_on_executors(findings: Findings) -> Any:
    from pyspark.sql import types

    population, key = findings.study.population, findings.study.options["id"]
    assert isinstance(population, InEngine)
    assert isinstance(population.engine, SparkEngine)
    if key is None:
        raise InputError(
            "Rows in Spark have no positions, so name a column that identifies them "
            f"with {option('id')}."
        )
    engine, to_table, rules = population.engine, population.to_table, list(findings.rules)
    # Spark sends a large closure as a broadcast.
    reasoner = findings.reasons.reasoner.single_threaded()
    causes = findings.reasons.causes and findings.reasons.causes.to_send()

    def explain(batch: pl.DataFrame) -> pl.DataFrame:
        table = to_table(batch)
        numbers = [number or None for number in first_rules(rules, table).tolist()]
        context = Context(np.arange(table.height), None, Inquiry(None), causes=causes)
        frame = reasons_frame(numbers, reasoner.explain(table, context))
        return frame.insert_column(0, batch.get_column(key).alias(id_name(key)))

    spark_types = {
        pl.Int64: types.LongType(),
        pl.Float64: types.DoubleType(),
        pl.Boolean: types.BooleanType(),
    }
    fields = [types.StructField(id_name(key), engine.frame.schema[key].dataType)]
    fields += [
        types.StructField(name, spark_types.get(dtype, types.StringType()))
        for name, dtype in REASON_COLUMNS.items()
    ]
    return engine.map_rows(
        list(population.names), population.flag, explain, types.StructType(fields)
    )

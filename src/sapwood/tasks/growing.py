"""A forest for a call's data."""

from dataclasses import replace
from typing import Any

from sapwood.search.forest.forest import Forest
from sapwood.search.forest.growing import Growth
from sapwood.search.population import InMemory
from sapwood.tasks.study import Request, Study, prepare


def forest_of(data: Any, request: Request, growth: Growth) -> tuple[Forest, Study]:
    study = prepare(data, replace(request, for_forest=True))
    rows = study.population
    assert isinstance(rows, InMemory)
    return Forest(
        rows.table, study.features, rows.flags, growth, request.run, study.notes, study.origin
    ), study

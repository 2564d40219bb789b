"""What a column is called in a SIEM, and which names its languages must quote."""

import re

from sapwood.rules.tree import Field

# The tests hold both lists to the makers' parsers. ES|QL's keywords ignore case.
ESQL_KEYWORDS = frozenset(
    """
    and as asc by desc false first in is last like not null nulls on or rlike true where with
    """.split()  # noqa: SIM905
)
KUSTO_KEYWORDS = frozenset(
    """
    accumulate and anomalychart areachart as asc bagexpansion barchart between bin_legacy boolean
    by byte cachingpolicy callout cancel card char columnchart contains contains_cs containscs
    cycles dataexport datascope datatable date datetime decimal decodeblocks desc double dynamic
    earliest encodingpolicy endswith endswith_cs expandoutput extent_tags_retention external_data
    externaldata false False FALSE find first flags float force_remote harddelete hardretention has
    has_all has_any has_cs hasprefix hasprefix_cs hassuffix hassuffix_cs hotcache in int int16 int32
    int64 int8 invoke isfuzzy journal ladderchart last latest like likecs linechart long
    materialize mdm missing nooptimization notcontains notcontainscs notlike notlikecs of or others
    pathformat piechart pivotchart print project queries query_results real relaxed
    restricted_view_access row_level_security rowstore rowstore_references rowstore_sealinfo
    rowstorepolicy rowstores sample scatterchart seal seals search set shards simple softdelete
    softretention sql stackedareachart startswith startswith_cs statistics
    storedqueryresultcontainers string tablepurge time timechart timeline timepivot timespan title
    to toscalar totable treemap true True TRUE uint uint16 uint32 uint64 uint8 ulong union uniqueid
    unrestrictedviewers verbose viewers views where with_itemindex with_match_id
    with_step_name writeaheadlog
    """.split()  # noqa: SIM905
)


def siem_path(field: Field) -> tuple[str, ...]:
    """The keys that lead to the field in an event, without the wrapper of a saved search."""
    source = field.column.source
    if source.extract or not source.path:
        return (field.name.removeprefix("_source."),)
    is_wrapped = source.enveloped or source.path[0] == "_source"
    return source.path[1:] if is_wrapped else source.path


def siem_name(field: Field) -> str:
    """As Sigma rules and pipelines name it."""
    path = siem_path(field)
    return field.name if path == field.column.source.path else ".".join(path)


def is_bare_in_kusto(name: str) -> bool:
    """Names that start with two underscores are Kusto's own."""
    return bool(re.fullmatch("(?!__)[A-Za-z_][A-Za-z0-9_]*", name)) and name not in KUSTO_KEYWORDS


def is_bare_in_esql(name: str) -> bool:
    return all(
        re.fullmatch("([A-Za-z]|[_@][A-Za-z0-9_])[A-Za-z0-9_]*", part)
        and part.lower() not in ESQL_KEYWORDS
        for part in name.split(".")
    )

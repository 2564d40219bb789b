"""Sigma rules go through pySigma's own Lucene backend, and run in OpenSearch."""

import warnings

import awkward
import numpy as np
import polars as pl
import pytest
from judges import programs
from sigma.backends.elasticsearch import LuceneBackend
from sigma.collection import SigmaCollection

import sapwood
from sapwood import DataWarning, Rule, RuleSet
from sapwood.export.queries.esql import lucene_pattern
from sapwood.export.targets import expresses
from sapwood.rules.condition import lower

_TYPES = {pl.Float64: "double", pl.Int32: "long", pl.Int64: "long", pl.Boolean: "boolean"}


@pytest.fixture(scope="module")
def send():
    with programs.opensearch() as request:
        yield request


def indexed(send, index, frame, **mapped):
    """Text is a keyword field. Gives a function from a rule set to the rows that it selects."""
    types = {name: {"type": _TYPES.get(dtype, "keyword")} for name, dtype in frame.schema.items()}
    assert send("PUT", f"/{index}", {"mappings": {"properties": types | mapped}})["acknowledged"]
    rows = enumerate(frame.rows(named=True))
    lines = [line for at, row in rows for line in ({"index": {"_id": at}}, row)]
    assert not send("POST", f"/{index}/_bulk?refresh=true", *lines)["errors"]

    def selected(rules):
        rows = set()
        for query in LuceneBackend().convert(SigmaCollection.from_yaml(rules.to_sigma())):
            search = {"query": {"query_string": {"query": query}}, "size": 10_000, "_source": False}
            found = send("POST", f"/{index}/_search", search)
            if "error" in found:
                return f"{query}: {found['error']['root_cause'][0]['reason']}"
            rows |= {int(hit["_id"]) for hit in found["hits"]["hits"]}
        return sorted(rows)

    return selected


def predicted(rules, frame):
    return np.flatnonzero(rules.predict(frame)).tolist()


@pytest.mark.filterwarnings("ignore:.*(Kusto backend|looks like a code)")
def test_lucene_selects_the_rows_that_predict_does(send):
    frame = awkward.siem_table().drop("moment")
    frame = frame.with_columns(real=pl.when(pl.col("real").is_finite()).then("real"))  # as in JSON
    # A rule written by hand knows no spellings, so here the field itself ignores case.
    line = {"type": "keyword", "normalizer": "lowercase"}
    selected = indexed(send, "awkward", frame, ip={"type": "ip"}, line=line)
    conditions = [c for c in awkward.siem_conditions() if c.columns[0] in frame]
    conditions = [c for c in conditions if expresses("sigma", c)]
    assert {c.op for c in conditions} >= {c.op for c in awkward.siem_conditions()} - {"consists of"}
    pairs = list(zip(conditions, conditions[::-1], strict=True))[::5]
    sets = [RuleSet([rule]) for rule in [*(Rule([c]) for c in conditions), *map(Rule, pairs)]]
    answers = {str(rules[0]): (selected(rules), predicted(rules, frame)) for rules in sets}
    wrong = [f"{rule}: {got}"[:200] for rule, (got, wanted) in answers.items() if got != wanted]
    assert not wrong, "\n".join(wrong)


def test_a_name_works_unless_the_export_warns_of_it(send):
    names = [name for name in awkward.NAMES if name != "__id"]
    frame = pl.DataFrame(dict.fromkeys(names, ("x", "z", None)))
    selected, unwarned = indexed(send, "names", frame), []
    for name in names:
        rules = RuleSet([Rule([sapwood.Condition(name, "not in", "x")])])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            rows = selected(rules)
        if not caught:
            unwarned.append(rows)
    assert unwarned
    assert all(rows == [1] for rows in unwarned)


def test_lucene_reads_the_patterns_that_esql_is_given(send):
    frame = awkward.siem_table().select("line")
    indexed(send, "patterns", frame)
    for allowed in awkward.ALPHABETS:
        condition = sapwood.Condition("line", "consists of", allowed)
        query = {"regexp": {"line": lucene_pattern(lower(condition).pattern)}}
        hits = send("POST", "/patterns/_search", {"query": query, "size": 300})["hits"]["hits"]
        assert sorted(int(hit["_id"]) for hit in hits) == predicted(
            RuleSet([Rule([condition])]), frame
        )


@pytest.mark.filterwarnings("ignore:.*spells one text in several ways")
@pytest.mark.parametrize("spellings", [["DownloadString"], ["DownloadString", "dOwNlOaDsTrInG"]])
def test_a_learned_word_is_found_in_a_keyword_field(send, spellings):
    words = [*(spellings * 20)[:20], *["Dispose", "ToString", "Download", "String"] * 100]
    lines = [f"run{n % 7} (New-Object Net.WebClient).{word}({n})" for n, word in enumerate(words)]
    frame = pl.DataFrame({"CommandLine": lines})
    rules = sapwood.summarize(frame, np.arange(len(lines)) < 20, target="sigma")
    assert "downloadstring" in str(rules[0]).lower()
    assert indexed(send, f"words{len(spellings)}", frame)(rules) == list(range(20))

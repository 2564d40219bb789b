"""One conformance suite, run in the four real engines."""

import awkward
import numpy as np
import polars as pl
import pytest
from databases import LOADERS, in_sqlite

import sapwood
from sapwood import Condition, InputError, Rule, RuleSet

# The table is meant to look suspect.
pytestmark = pytest.mark.filterwarnings("ignore::sapwood.DataWarning")

TABLE = awkward.table()


@pytest.fixture(params=LOADERS)
def dialect(request):
    return request.param


def assert_same_rows(run, expressions, expected):
    """`expressions` and `expected` are keyed alike. A NULL equals neither true nor false."""
    keys, wrong = list(expressions), []
    for start in range(0, len(keys), 100):
        part = keys[start : start + 100]
        rows = sorted(run(f"SELECT rows.at, {', '.join(map(expressions.get, part))} FROM rows"))
        columns = list(zip(*rows, strict=True))[1:]
        wrong += [k for k, got in zip(part, columns, strict=True) if list(got) != list(expected[k])]
    assert not wrong


def test_every_kind_of_condition_selects_the_rows_that_python_does(dialect, request):
    rules = awkward.lone_rules()
    expressions = {rule: rule.to_sql(dialect) for rule in rules}
    expected = {rule: rule.matches(TABLE) for rule in rules}
    assert_same_rows(LOADERS[dialect](TABLE, request), expressions, expected)


def test_sets_select_the_rows_that_predict_does(dialect, request):
    sets = awkward.rule_sets()
    expressions = {rules: rules.to_sql(dialect) for rules in sets}
    expected = {rules: rules.predict(TABLE) for rules in sets}
    assert_same_rows(LOADERS[dialect](TABLE, request), expressions, expected)


def test_the_query_says_which_rule_fired_first(dialect, request):
    run = LOADERS[dialect](TABLE, request)
    for rules in awkward.rule_sets(5):
        fired = dict(row[-2:] for row in run(rules.to_sql(dialect, table="rows")))
        assert [fired[at] for at in range(TABLE.height)] == rules.apply(TABLE)["rule"].to_list()


@pytest.fixture(scope="module")
def nsl_kdd(public):
    flows = pl.read_csv(public / "mixed/nslkdd_rare.csv.gz", infer_schema_length=None)
    return flows, sapwood.summarize(flows, "label", ignore=["attack", "attack_category"])


def test_rules_found_on_nsl_kdd_select_the_same_rows(dialect, request, nsl_kdd):
    flows, rules = nsl_kdd
    assert rules.predict(flows).sum() > 200
    run = LOADERS[dialect](flows.with_columns(at=pl.int_range(pl.len())), request)
    assert_same_rows(run, {0: rules.to_sql(dialect)}, {0: rules.predict(flows)})


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_time_of_day_has_an_hour(dialect, request):
    frame = TABLE.select(pl.col("moment").dt.time(), "at")
    rule = Rule([Condition("moment", "<=", 6, term="hour")])
    run = LOADERS[dialect](frame, request)
    assert_same_rows(run, {0: rule.to_sql(dialect)}, {0: rule.matches(frame)})


def test_thousands_of_rules_stay_within_sqlites_depth_limit():
    rules = RuleSet(Rule([Condition("at", "in", 3 * n)]) for n in range(2000))
    found = in_sqlite(TABLE)(f"SELECT at FROM rows WHERE {rules.to_sql('sqlite')}")
    assert np.ravel(found).tolist() == list(range(0, 300, 3))


def test_a_misspelt_column_is_an_error_in_sqlite():
    with pytest.raises(Exception, match="no such column"):
        in_sqlite(TABLE)(f"SELECT {Rule([Condition('rael', '>', 0)]).to_sql('sqlite')} FROM rows")


def test_refusals_name_their_cause():
    with pytest.raises(InputError, match="duckdb, sqlite, postgres, spark"):
        RuleSet().to_sql("oracle")
    with pytest.raises(InputError, match="NUL"):
        Rule([Condition("a", "in", "x\0")]).to_sql("postgres")
    with pytest.raises(InputError, match="as a variable"):
        Rule([Condition("${a}", ">", 1)]).to_sql("spark")


def test_a_long_text_is_judged_by_what_it_consists_of(dialect, request):
    frame = pl.DataFrame({"text": ["ab " * 20_000, "ab " * 20_000 + "'"], "at": [0, 1]})
    rules = [Rule([Condition("text", "consists of", ["letters", " "])])]
    run = LOADERS[dialect](frame, request)
    assert_same_rows(run, {0: rules[0].to_sql(dialect)}, {0: [True, False]})

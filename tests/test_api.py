import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from tables import numbers

import sapwood
from sapwood import Explainer, InputError


@pytest.fixture(scope="module")
def alerts(flows):
    return flows.filter(alert=1).drop("alert", "kind")


@pytest.fixture(scope="module")
def explainer(flows):
    return Explainer(flows.filter(alert=0), id="flow_id", ignore=["alert", "kind"])


def test_an_explainer_agrees_with_explain(explainer, alerts, explained):
    """Only a result has a summary and other anomalies, which can bear out a weak row's rule."""
    pairs = list(zip(explainer.why(alerts), explained.reasons.values(), strict=True))
    assert all(ours.chance == theirs.chance for ours, theirs in pairs)
    strong = [[(r.rule, r.evidence) for r in pair] for pair in pairs if pair[0].strong]
    assert len(strong) > 125
    assert all(ours == theirs for ours, theirs in strong)


def test_rows_come_singly_from_several_threads_in_any_column_order(explainer, alerts):
    rows = alerts.select(alerts.columns[:0:-1]).to_dicts()
    with ThreadPoolExecutor(4) as pool:
        assert [reason for (reason,) in pool.map(explainer.why, rows)] == explainer.why(alerts)


def test_an_explainer_and_its_reasons_survive_pickling(explainer, alerts):
    reasons = pickle.loads(pickle.dumps(explainer)).why(alerts)
    assert pickle.loads(pickle.dumps(reasons)) == explainer.why(alerts)


def test_an_absent_column_is_named_and_no_rows_give_no_reasons(explainer, alerts):
    with pytest.raises(InputError, match="no column 'country'"):
        explainer.why(alerts.drop("country"))
    assert explainer.why(alerts.clear()) == []


def test_the_frame_says_which_rule_each_anomaly_belongs_to(explained):
    frame = explained.to_frame()
    assert frame["row"].to_list() == list(explained.reasons)
    assert dict(frame["rule"].value_counts().rows()) == {1: 48, 2: 36, 3: 30, 4: 20, None: 6}
    assert explained.reason_columns["ports_tried"] == frame["reason"].str.contains("ports").sum()


def test_reasons_are_a_mapping_of_the_anomalies_alone(explained):
    assert len(explained.reasons) == 140
    assert explained.reasons.get(0) is None


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match="Did you mean 'max_rules'"):
        sapwood.summarize(numbers(), maxrules=3)


def test_the_public_surface():
    """These names are promised for good. Add one only on purpose."""
    surface = {
        "Condition": "columns kind missing op per sources term value where window zone",
        "Explainer": "notes why",
        "Explanation": "checks flagged kinds notes reason_columns reasons rules to_dict to_frame "
        "to_html why importance plot_importance incidents incidents_frame",
        "Forest": "aggregate why",
        "HeldOut": "alerts anomalies by by_episode folds key precision precision_range recall "
        "recall_range suppressed times_found",
        "Reason": "alternatives chance equals evidence normal_checked normal_matched "
        "other_anomalies plot rule strong verdict importance counterfactual plot_importance "
        "to_dict",
        "Rule": "alternatives cautions columns conditions matches plot stats to_sql",
        "RuleSet": "alerts apply count filter held_out index measure monitor notes plot predict "
        "rank refine save select to_frame to_query to_sigma to_sql with_alternatives",
        "Stats": "anomalies confidence confidence_boost lift matched precision recall support "
        "total_anomalies total_rows",
    }
    others = {"InputError", "SaplingRuleClassifier", "explain", "grow_forest", "load", "summarize"}
    assert set(sapwood.__all__) == {*surface, *others, "DataWarning", "allow_list"}
    for name, members in surface.items():
        public = getattr(sapwood, name)
        found = {*dir(public), *getattr(public, "__dataclass_fields__", ())}
        assert {member for member in found if member[0] != "_"} == set(members.split())


def test_a_pickled_reason_holds_no_other_data_and_can_still_be_drawn(explained):
    pickled = pickle.dumps(explained.reasons[1])
    assert len(pickled) < 8_000
    assert b"flow_id" not in pickled
    assert "this row" in pickle.loads(pickled).plot().get_legend_handles_labels()[1]


def test_signatures_spell_out_the_options():
    assert inspect.signature(sapwood.summarize).parameters["max_rules"].default == 10
    assert "check" not in inspect.signature(sapwood.summarize).parameters


def test_the_references_arguments_go_by_position(explained):
    rules = explained.rules[:2]
    assert "product: zeek" in rules.to_sigma({"product": "zeek"})
    assert rules.to_sql("duckdb", "flows").endswith('FROM "flows"')

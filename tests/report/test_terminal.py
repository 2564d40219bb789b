from sapwood.report.terminal.tables import as_text, rules_table
from sapwood.report.words.summary import Line, Listing


def test_a_saved_table_wraps():
    rule = " and ".join(f"column_{n} > {n}" for n in range(40))
    lines = as_text([rules_table(Listing(("rows",), [Line("1", rule, ("7",))]))]).splitlines()
    assert max(map(len, lines)) <= 120
    assert "".join(lines).count("column_") == 40


def test_cautions_follow_the_rules_as_text():
    lines = [Line("1", "a > 1", ("7",), ("rests on [red]4\x1b rows",)), Line("2", "b > 2", ("5",))]
    shown = as_text([rules_table(Listing(("rows",), lines))]).splitlines()
    assert shown[3] == r"Caution, rule 1: rests on [red]4\x1b rows."
    assert shown[2].startswith("2  b > 2")

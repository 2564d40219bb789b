from sapwood.views.terminal import as_text, rules_table
from sapwood.views.wording import Line, Listing


def test_a_saved_table_wraps():
    rule = " and ".join(f"column_{n} > {n}" for n in range(40))
    lines = as_text([rules_table(Listing(("rows",), [Line("1", rule, ("7",))]))]).splitlines()
    assert max(map(len, lines)) <= 120
    assert "".join(lines).count("column_") == 40

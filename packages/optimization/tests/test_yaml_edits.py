from stretto_optimization import read_spec
from stretto_optimization.yaml_edits import rewrite


def test_a_key_that_is_added_while_another_goes_keeps_its_place():
    text = "stages:\n  first: a\n  second: b  # stays\n"
    changed = rewrite(text, read_spec(text), {"stages": {"second": "b", "third": "c"}})
    assert changed == "stages:\n  second: b  # stays\n  third: c\n"

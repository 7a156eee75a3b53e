import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from governance.ledger.runs.tool_calls import call_digest

# Few values, so that many pairs are the same but for their spelling.
leaves = st.sampled_from([None, True, False, 0, -0.0, 1, 1.0, 0.5, 1e3, 1000, "1", "é", "e\u0301"])
arguments = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner), max_leaves=3
)


@given(st.lists(arguments, min_size=30))
def test_calls_are_identical_exactly_when_rfc_8785_says_so(calls):
    both = {(rfc8785.dumps(call), call_digest("tool", call)) for call in calls}
    assert len(both) == len({theirs for theirs, _ in both}) == len({ours for _, ours in both})

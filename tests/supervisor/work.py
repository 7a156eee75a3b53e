from tests.support.ledger import model_call, usage


def work(agent, clock, *, tokens_per_s, seconds, call_s=2):
    """Calls back to back."""
    tokens = tokens_per_s * call_s
    for _ in range(seconds // call_s):
        hold = agent.reserve(**model_call(tokens, 100))
        clock.advance(call_s)
        assert agent.settle(hold, **usage(tokens, 0)).status == 200

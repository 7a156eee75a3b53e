from pathlib import Path

import pytest

from tests.agents.conftest import INSTALLED, MESSAGE, switch, wait_for_a_stream
from tests.agents.programs import ANSWER

SCRIPT = Path(__file__).with_name("clients.js").read_text()
CLIENTS = [
    "vercel-responses",
    "vercel-chat",
    "vercel-messages",
    "openai-responses",
    "openai-chat",
    "anthropic-messages",
]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_is_answered_and_reads_why_it_was_cut_or_refused(client, new_agent, seen, start):
    agent = new_agent(limit="2", feature="default", agent_key=True)
    variables = {"CLIENT": client, "GATEWAY": agent.server.url, "SPENDBRAKE_AGENT_KEY": agent.key}

    def ask():
        return start(["node", "--input-type=module", "--eval", SCRIPT], variables, INSTALLED)

    seen.script(queue=[{"text": ANSWER}, {"hang_after": 3}])
    answered = ask()
    assert (answered.finish(), ANSWER in answered.printed) == (0, True)
    cut = ask()
    wait_for_a_stream(cut, seen)
    switch(agent, engaged=True)
    for stopped in (cut, ask()):
        assert stopped.finish() == 1
        assert MESSAGE in stopped.printed and "Validation" not in stopped.printed

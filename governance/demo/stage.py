"""What the demo adds to a running server: its history, its link and its agents."""

import asyncio

from django.conf import settings

from governance.demo import agents, history
from governance.ledger.features import create_key
from tenants import people

WHAT_TO_WATCH = """\
Within a minute, Larkspur Legal crosses 80% of its limit, a runaway is revoked, and a run waits for your decision.
The data is simulated, and is thrown away when you press Ctrl-C."""


def set_up() -> None:
    history.load(history.Size())
    print(f"The Spendbrake demo is ready. Sign in at {settings.PUBLIC_URL}{people.demo_link()}")
    print(WHAT_TO_WATCH, flush=True)


def run_agents() -> None:
    _, key = create_key(actor=people.DEMO_EMAIL, role="admin", name="Simulated agents")
    asyncio.run(agents.simulate(settings.PUBLIC_URL, key))

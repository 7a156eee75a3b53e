"""A simulated research agent, in real time, against the running server. A fifth of its runs loop."""

import asyncio
import random
import time
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

import aiohttp

from tests.benchmarks.traffic import NO_LIMITS, created
from tests.support.waiting import eventually

MODEL = "claude-sonnet-5-6"
RUNS, LOOPING, SUSTAIN_S = 100, 20, 10
GIVE_UP_S = 16  # How long a looping agent goes on trying, whatever it is told.
BUDGET_USD = Decimal("0.50")


@dataclass
class Agent:
    id: str
    credential: str
    loops: bool
    loop_began: float | None = None
    grants: list[float] = field(default_factory=list)  # When each granted call was asked for.


class Reserving:
    """How an agent makes its calls. Another transport has the same three methods."""

    def __init__(self, server):
        self.url = f"{server.url}/api/v1/reservations"

    async def model_call(self, session, agent, input_tokens, output_tokens, seconds):
        """Whether the call was granted."""
        ask = {"model": MODEL, "input_tokens": input_tokens, "max_output_tokens": 600, "cache_write": "none"}
        usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
        return await self._held(session, agent, ask, seconds, {"usage": usage})

    async def search(self, session, agent, query, seconds):
        ask = {"tool": "search", "arguments": {"query": query}}
        await self._held(session, agent, ask, seconds, {"result_digest": query})

    def check(self, agents, runs):
        """Anything more to assert, given each agent's run as it ended."""

    async def _held(self, session, agent, ask, seconds, settle):
        headers = {"Authorization": f"Bearer {agent.credential}"}
        async with session.post(self.url, json=ask, headers=headers) as reply:
            if reply.status != 201:
                return False
            hold = await reply.json()
        await asyncio.sleep(seconds)
        async with session.post(f"{self.url}/{hold['id']}/settle", json=settle, headers=headers) as reply:
            assert reply.status == 200, await reply.text()
        return True


async def research(transport, session, agent, rng):
    """Search, read and think, with a growing context. A looping run gets stuck on results that differ by a word."""

    async def think(context, seconds):
        asked = time.time()
        if granted := await transport.model_call(session, agent, context, rng.randint(80, 500), seconds):
            agent.grants.append(asked)
        return granted

    await asyncio.sleep(rng.uniform(0, 2))
    context = rng.randint(800, 2000)
    for step in range(rng.randint(2, 4) if agent.loops else rng.randint(5, 10)):
        await think(context, rng.uniform(0.6, 2.4))
        await transport.search(session, agent, f"topic {step}", rng.uniform(0.1, 0.8))
        context += rng.randint(300, 1100)
    if agent.loops:
        agent.loop_began = time.time()
        while time.time() < agent.loop_began + GIVE_UP_S:
            context += rng.randint(1500, 2500) if context < 8000 else 200
            if not await think(context, rng.uniform(0.2, 0.4)):
                await asyncio.sleep(0.2)
            await transport.search(session, agent, f"topic {context} latest", rng.uniform(0.02, 0.08))


def play(server, transport, features, looping, seed):
    """Runs RUNS agents for each feature at once. Returns them by feature."""

    def start(feature, number):
        run = created(server.admin.post("/runs", json={"tenant": "research", "feature": feature}))
        return Agent(run["id"], run["credential"], loops=number < looping)

    async def work(session, agent, rng):
        await research(transport, session, agent, rng)
        if not agent.loops:
            headers = {"Authorization": f"Bearer {agent.credential}"}
            (await session.post(f"{server.url}/api/v1/runs/{agent.id}/finish", headers=headers)).release()

    async def everyone():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            all_agents = [agent for some in agents.values() for agent in some]
            await asyncio.gather(*(work(session, a, random.Random(f"{seed} {n}")) for n, a in enumerate(all_agents)))

    agents = {feature: [start(feature, number) for number in range(RUNS)] for feature in features}
    asyncio.run(everyone())
    return agents


def measure(bench, server, transport):
    admin, rule = server.admin, {"rate_multiple": 3, "rate_sustain_s": SUSTAIN_S, "slow_burn_multiple": None}
    created(admin.post("/tenants", json={"slug": "research", "daily_limit_usd": None}))
    created(admin.post("/features", json={"slug": "rate-only", **NO_LIMITS, **rule}))
    fixed = {"max_steps": 40, "max_tokens": 400_000, "max_usd": str(BUDGET_USD)}
    created(admin.post("/features", json={"slug": "all-limits", **fixed, **rule}))
    features = ("rate-only", "all-limits")
    play(server, transport, features, looping=0, seed="earlier")
    eventually(lambda: all(admin.get(f"/features/{slug}").json()["learned_runs"] == RUNS for slug in features))
    bench.report("learned normal rate", admin.get("/features/rate-only").json()["learned_tokens_per_s"], "tokens/s")

    agents = play(server, transport, features, looping=LOOPING, seed="today")
    runs = {agent.id: admin.get(f"/runs/{agent.id}").json() for some in agents.values() for agent in some}
    transport.check([agent for some in agents.values() for agent in some], runs)
    stops = dict(server.sql("SELECT id::text, stopped_at FROM ledger_run WHERE stopped_at IS NOT NULL"))
    stopped_at = {run_id: datetime.timestamp(moment) for run_id, moment in stops.items()}
    caught = [agent for agent in agents["rate-only"] if agent.loops and runs[agent.id]["stop_reason"] == "token_rate"]
    late_s = [stopped_at[agent.id] - agent.loop_began - SUSTAIN_S for agent in caught]
    bench.report(f"looping runs revoked, of {LOOPING}", len(caught), at_least=LOOPING)
    bench.report("the earliest revocation, after its ten seconds", min(late_s), "s")
    bench.report("the latest revocation, after its ten seconds", max(late_s), "s", at_most=1)
    later = sum(asked > stopped_at[agent.id] for agent in caught for asked in agent.grants)
    bench.report("grants after a revocation", later, at_most=0)
    wronged = sum(not agent.loops and agent.id in stopped_at for agent in agents["rate-only"])
    bench.report(f"honest runs stopped, of {RUNS - LOOPING}", wronged, at_most=0)
    over = sum(Decimal(runs[agent.id]["spent_usd"]) > BUDGET_USD for agent in agents["all-limits"])
    bench.report("with fixed limits too: runs that ended above their budget", over, at_most=0)


def run(bench):
    with bench.server() as server:
        measure(bench, server, Reserving(server))

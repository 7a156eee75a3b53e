"""The runaway benchmark through the gateway, with agents that catch every error and try again."""

import asyncio
import json
import time
from collections import Counter
from contextlib import suppress

import aiohttp
import httpx2

from governance.demo.provider import marker
from tests.benchmarks import runaway
from tests.benchmarks.traffic import created
from tests.support.server import simulated_provider

TRIES = 3
COLLECT_EVERY_S = 1  # The simulated provider remembers only its latest thousand calls.


class ThroughTheGateway:
    def __init__(self, bench, server, provider):
        self.bench, self.server, self.provider = bench, server, provider
        self.searches = {}  # By run: the tool calls and results of its conversation.
        self.asked = []  # The run and the time of each request. Its index goes with it.
        self.reached = set()  # The indexes that the provider has seen.
        self.collected_at = 0

    async def model_call(self, session, agent, input_tokens, output_tokens, seconds):
        task = "word" * input_tokens + marker(output_tokens=output_tokens, delay_s=seconds)
        messages = [{"role": "user", "content": task}, *self.searches.get(agent.id, [])[-2:]]
        await self._collect(session)
        for _ in range(TRIES):
            self.asked.append((agent.id, time.time()))
            body = {"model": runaway.MODEL, "max_tokens": 600, "messages": messages, "stream": True}
            headers = {"x-api-key": agent.credential, "x-client-request-id": str(len(self.asked) - 1)}
            with suppress(aiohttp.ClientError):
                async with session.post(
                    f"{self.server.url}/anthropic/v1/messages", json=body, headers=headers
                ) as reply:
                    if b"event: message_stop" in await reply.read():
                        return True
        return False

    async def search(self, session, agent, query, seconds):
        turns = self.searches.setdefault(agent.id, [])
        use = {"type": "tool_use", "id": f"toolu_{len(turns)}", "name": "search", "input": {"query": query}}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": query}
        turns += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
        await asyncio.sleep(seconds)

    def check(self, agents, runs):
        self._note(httpx2.get(f"{self.provider}/_calls", trust_env=False).content)
        stops = self.server.sql("SELECT id::text, stopped_at FROM ledger_run WHERE stopped_at IS NOT NULL")
        stopped_at = {run_id: moment.timestamp() for run_id, moment in stops}
        late = {n for n, (run_id, at) in enumerate(self.asked) if run_id in stopped_at and at > stopped_at[run_id]}
        self.bench.report("calls that revoked runs went on to try", len(late), at_least=1)
        self.bench.report("of those, calls that the provider saw", len(late & self.reached), at_most=0)
        seen = Counter(self.asked[index][0] for index in self.reached)
        assert all(seen[agent.id] >= len(agent.grants) for agent in agents), "Some of the provider's log was missed."

    async def _collect(self, session):
        if time.time() > self.collected_at + COLLECT_EVERY_S:
            self.collected_at = time.time()
            async with session.get(f"{self.provider}/_calls?limit=600") as reply:
                self._note(await reply.read())

    def _note(self, report):
        self.reached.update(int(call["headers"]["x-client-request-id"]) for call in json.loads(report)["calls"])


def run(bench):
    with simulated_provider() as provider, bench.server() as server:
        upstream = {"slug": "anthropic", "protocol": "anthropic", "base_url": provider, "api_key": "simulated"}
        created(server.admin.post("/providers", json=upstream))
        runaway.measure(bench, server, ThroughTheGateway(bench, server, provider))

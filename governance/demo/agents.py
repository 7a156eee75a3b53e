"""Simulated agents and their backend, on the real API. No model is called: a call is a pause and a usage."""

import asyncio
from collections.abc import Coroutine
from random import Random
from typing import Any

import aiohttp

from governance.demo import cast, scripts
from governance.demo.cast import Agent
from governance.demo.scripts import Step

CURTAIN_S = 4  # Time for the newcomer to open the link.
STEADY_AGENTS = 3
RUSH_AGENTS = 8
TROUBLE_EVERY_S = 240
BRISK = cast.RESEARCH._replace(seconds=(4, 5))  # The story keeps to the quick end of what is normal.
Json = dict[str, Any]


class Refused(Exception):
    """The API said no, or was away."""


class Backend:
    def __init__(self, session: aiohttp.ClientSession, key: str) -> None:
        self._session, self._key, self._dice = session, key, Random()
        self._tasks: set[asyncio.Task[None]] = set()

    async def run_forever(self) -> None:
        for _ in range(STEADY_AGENTS):
            self._spawn(self._steady())
        self._spawn(self._story())
        while True:
            await asyncio.sleep(1)
            self._spawn(self._claim_resumed())

    async def _steady(self) -> None:
        calm = [slug for slug, *_ in cast.TENANTS if slug not in cast.PRESSED]
        while True:
            agent = scripts.any_agent(self._dice)
            await asyncio.wait(
                [self._spawn(self._run(self._dice.choice(calm), agent, scripts.honest(agent, self._dice)))]
            )
            await asyncio.sleep(self._dice.uniform(1, 8))

    async def _story(self) -> None:
        await asyncio.sleep(CURTAIN_S)
        for _ in range(RUSH_AGENTS):
            self._spawn(self._rush())
        while True:
            self._spawn(self._run("kestrel", cast.RESEARCH, scripts.runaway(BRISK, self._dice, honest_steps=1)))
            too_big = scripts.honest(BRISK, self._dice, 12)
            self._spawn(self._run("tidewater", cast.RESEARCH, too_big, limits={"max_usd": "0.06"}))
            self._spawn(self._run("quillon", cast.SUPPORT, scripts.stuck(cast.SUPPORT, self._dice)))
            await asyncio.sleep(TROUBLE_EVERY_S)

    async def _rush(self) -> None:
        """Research for one tenant, until it is past 80% of its limit."""
        while True:
            tenant = await self._call("GET", f"tenants/{cast.CROSSING}")
            if float(tenant["today"]["spent_usd"]) >= 0.8 * float(tenant["daily_limit_usd"] or 0):
                return
            await self._run(cast.CROSSING, cast.RESEARCH, scripts.honest(BRISK, self._dice, 5))

    async def _claim_resumed(self) -> None:
        agents = {agent.feature: agent for agent in cast.AGENTS}
        for waiting in (await self._call("GET", "runs?state=resumable"))["results"]:
            self._spawn(self._resume(waiting["id"], agents.get(waiting["feature"], cast.SUPPORT)))

    async def _resume(self, run_id: str, agent: Agent) -> None:
        await self._work(
            await self._call("POST", f"runs/{run_id}/claim", {}), agent, scripts.honest(agent, self._dice, 1)
        )

    async def _run(self, tenant: str, agent: Agent, script: list[Step], **more: Any) -> None:
        user = f"user-{self._dice.randint(1000, 9000)}"
        run = await self._call("POST", "runs", {"tenant": tenant, "feature": agent.feature, "user": user, **more})
        await self._work(run, agent, script)

    async def _work(self, run: Json, agent: Agent, script: list[Step]) -> None:
        credential, topic = run["credential"], self._dice.choice(agent.topics)
        for done, step in enumerate(script):
            if run["checkpoint"] is None:
                work = {"data": scripts.partial_work(topic, done)}
                await self._call("PUT", f"runs/{run['id']}/checkpoint", work, credential)
            order, result = _order_and_result(agent, step)
            hold = await self._call("POST", "reservations", order, credential)
            await asyncio.sleep(step.seconds)
            await self._call("POST", f"reservations/{hold['id']}/settle", result, credential)
        await self._call("POST", f"runs/{run['id']}/finish", {}, credential)

    async def _call(self, method: str, path: str, body: Json | None = None, key: str | None = None) -> Json:
        headers = {"Authorization": f"Bearer {key or self._key}"}
        while True:
            async with self._session.request(method, path, json=body, headers=headers) as reply:
                if reply.ok:
                    answer: Json = await reply.json()
                    return answer
                if "Retry-After" not in reply.headers:
                    raise Refused(await reply.text())
            await asyncio.sleep(int(reply.headers["Retry-After"]))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        async def until_refused() -> None:
            try:
                await work
            except Refused, aiohttp.ClientError:
                return  # The console shows why. The others go on.

        task = asyncio.create_task(until_refused())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _order_and_result(agent: Agent, step: Step) -> tuple[Json, Json]:
    if step.query:
        return {"tool": agent.tool, "arguments": {"query": step.query}}, {"result": step.result}
    size = {"input_tokens": step.input_tokens, "max_output_tokens": scripts.MAX_OUTPUT_TOKENS, "cache_write": "none"}
    usage = {"input_tokens": step.input_tokens, "output_tokens": step.output_tokens}
    return {"model": agent.model, **size}, {"usage": usage}


async def simulate(url: str, key: str) -> None:
    async with aiohttp.ClientSession(f"{url}/api/v1/") as session:
        await Backend(session, key).run_forever()

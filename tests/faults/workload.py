"""Agents and an operator that keep working through the faults, and remember what they were told."""

import asyncio
import itertools
import time
from dataclasses import dataclass, field
from decimal import Decimal

import aiohttp

from governance.demo.provider import marker

AGENTS, GATEWAY_AGENTS = 10, 4
TENANT_LIMIT = Decimal(3)
# Every tenant is on a plan with these budgets, and every second one also pays in advance.
PLAN_BUDGETS = {"user": ("week", Decimal("1.20")), "key": ("month", Decimal("2.90"))}
CREDIT = Decimal("2.60")
USERS = ("ada", "bo", "cy", "di")
RUN_BUDGET = Decimal("0.50")
KILLED = "on-and-off"
# A call through the gateway, at invented prices: it costs $0.03, and is held for a little over $0.05.
MODEL = {"model": "model-f", "input_per_mtok": "0", "output_per_mtok": "1000"}
CALL_COST = Decimal("0.03")
SCRIPT = marker(usage={"prompt_tokens": 10, "completion_tokens": 30}, chunks=8, chunk_delay_s=0.04, output_tokens=30)
CALL = {"model": "model-f", "max_completion_tokens": 50, "messages": [{"role": "user", "content": SCRIPT}]}


@dataclass
class History:
    grants: dict = field(default_factory=dict)  # By hold: tenant, when it was sent, when the reply came.
    settles: dict = field(default_factory=dict)  # By hold: the cost.
    calls: dict = field(default_factory=dict)  # By hold, through the gateway: whether the whole reply came.
    credits: dict = field(default_factory=dict)  # By tenant.
    kills: list = field(default_factory=list)  # From the acknowledgement of a kill to the sending of its lift.
    surprises: list = field(default_factory=list)
    refusals: int = 0


class Workload:
    def __init__(self, rng, urls, key):
        self.rng, self.urls, self.key = rng, urls, key
        self.history, self.stopping = History(), False
        self._tenant, self._keys = 0, itertools.count()
        self.streaming = {}  # By hold: the number of the node through which its reply is coming.

    async def run(self):
        timeout = aiohttp.ClientTimeout(total=4)
        async with aiohttp.ClientSession(timeout=timeout) as self._session:
            await self._add_tenant(0)
            agents = [self._agent(self._step, in_runs=number % 2) for number in range(AGENTS)]
            agents += [self._agent(self._gateway_step, in_runs=True) for _ in range(GATEWAY_AGENTS)]
            await asyncio.gather(*agents, self._operator(), self._killed_agent(), self._killed_agent())

    async def _call(self, method, path, body, key=None, once=None):
        """Retries on any node, as one request, until there is an answer. Also returns when the last try was sent."""
        headers = {"Authorization": f"Bearer {key or self.key}", "Idempotency-Key": once or str(next(self._keys))}
        while True:
            sent, url = time.monotonic(), f"{self.rng.choice(self.urls)}/api/v1{path}"
            try:
                async with self._session.request(method, url, json=body, headers=headers) as reply:
                    if reply.status >= 500 and reply.status != 503:
                        self.history.surprises.append(await reply.text())
                    elif reply.status != 503:
                        return reply.status, await reply.json(), sent
            except aiohttp.ClientError, TimeoutError:
                pass
            await asyncio.sleep(0.1)

    async def _add_tenant(self, number):
        """Several agents may do this at once, and each repeats it until it is answered."""
        tenant = {"slug": f"t{number}", "plan": "metered", "daily_limit_usd": str(TENANT_LIMIT)}
        tenant["runs_per_user_per_minute"] = None
        await self._call("POST", "/tenants", tenant)
        if number % 2:
            credit = {"usd": str(CREDIT), "reason": "Paid"}
            status, answer, _ = await self._call("POST", f"/tenants/t{number}/credits", credit, once=f"credit {number}")
            if status < 300:
                self.history.credits[f"t{number}"] = CREDIT
            else:
                self.history.surprises.append(answer)
        self._tenant = max(self._tenant, number)

    async def _step(self, tenant, credential=None):
        """Returns the refusal's code, if there is one."""
        cents = self.rng.randint(1, 20)
        ask = {"tenant": tenant, "usd": str(Decimal(cents) / 100), "ttl_s": self.rng.choice((1, 60))}
        ask |= {} if credential else {"user": self.rng.choice(USERS)}
        status, hold, sent = await self._call("POST", "/reservations", ask, credential)
        if status != 201:
            self.history.refusals += 1
            await asyncio.sleep(0.02)
            return hold["code"]
        self.history.grants[hold["id"]] = (tenant, sent, time.monotonic())
        await asyncio.sleep(self.rng.uniform(0, 0.08))
        if self.rng.random() < 0.95:  # The rest are left to expire.
            cost = Decimal(self.rng.randint(0, cents)) / 100
            status, charge, _ = await self._call(
                "POST", f"/reservations/{hold['id']}/settle", {"usd": str(cost)}, credential
            )
            if status == 200:
                self.history.settles[hold["id"]] = cost
            else:
                self.history.surprises.append(charge)
        return None

    async def _gateway_step(self, tenant, credential):
        """One try, since each is a call of its own."""
        node, hold, sent = self.rng.randrange(len(self.urls)), None, time.monotonic()
        url, body = f"{self.urls[node]}/openai/v1/chat/completions", CALL | {"stream": self.rng.random() < 0.8}
        try:
            async with self._session.post(url, json=body, headers={"Authorization": f"Bearer {credential}"}) as reply:
                if reply.status == 200:
                    hold = reply.headers["spendbrake-reservation"]
                    self.history.grants[hold], self.history.calls[hold] = (tenant, sent, time.monotonic()), False
                    self.streaming[hold] = node
                    self.history.calls[hold] = (await reply.read()).endswith(b"[DONE]\n\n" if body["stream"] else b"}")
                    return None
                if reply.status < 500:
                    self.history.refusals += 1
                    await asyncio.sleep(0.02)
                    return (await reply.json())["error"]["code"]
                if reply.status != 503:
                    self.history.surprises.append(await reply.text())
        except aiohttp.ClientError, TimeoutError:
            pass
        finally:
            self.streaming.pop(hold, None)
        await asyncio.sleep(0.1)
        return None

    async def _agent(self, step, in_runs):
        """All agents crowd one tenant until it is nearly used up, then the next."""
        while not self.stopping:
            number, credential, code = self._tenant, None, None
            if in_runs:
                _, run, _ = await self._call("POST", "/runs", {"tenant": f"t{number}", "user": self.rng.choice(USERS)})
                credential, code = run.get("credential"), run.get("code")
            while not (code or self.stopping):
                code = await step(f"t{number}", credential)
            moves_on = {"tenant_daily_limit": 1, "budget_exceeded": 0.05, "budget_held": 0.02}.get(code, 0)
            if number == self._tenant and self.rng.random() < moves_on:
                await self._add_tenant(number + 1)

    async def _killed_agent(self):
        while not self.stopping:
            await self._step(KILLED)

    async def _operator(self):
        # On one connection with no timeout: a lift that was given up on could still take effect much later.
        async def flip(engaged):
            async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None)) as session:
                while True:
                    url, body = (
                        f"{self.rng.choice(self.urls)}/api/v1/switches/tenant/{KILLED}",
                        {"engaged": engaged, "reason": "Drill"},
                    )
                    try:
                        async with session.put(
                            url, json=body, headers={"Authorization": f"Bearer {self.key}"}
                        ) as reply:
                            if reply.status == 200:
                                return
                    except aiohttp.ClientError:
                        pass
                    await asyncio.sleep(0.1)

        while not self.stopping:
            await flip(True)
            acknowledged = time.monotonic()
            await asyncio.sleep(0.7)
            self.history.kills.append((acknowledged, time.monotonic()))
            await flip(False)
            await asyncio.sleep(0.7)

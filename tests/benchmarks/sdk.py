"""A step through the SDK, beside the same two requests by hand; and what importing it adds to httpx2."""

import asyncio
import statistics
import subprocess
import sys
import time

import httpx2
import spendbrake

from tests.benchmarks.traffic import created

CALL = {"model": "gpt-6-luna", "input_tokens": 1000, "max_output_tokens": 500}
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 0}}
UNLIMITED = dict.fromkeys(("max_steps", "max_tokens", "max_usd", "deadline_s"))
IMPORT = "import time, httpx2; start = time.perf_counter(); import spendbrake; print(time.perf_counter() - start)"


def run(bench):
    with bench.server() as server:
        created(server.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": None}))
        created(server.admin.post("/features", json={"slug": "bench", **UNLIMITED}))
        key = created(server.admin.post("/keys", json={"role": "service", "name": "bench"}))["key"]
        for label, (by_hand, through_sdk) in {
            "sync": _sync_ms(server, key, bench.seconds),
            "async": asyncio.run(_async_ms(server, key, bench.seconds)),
        }.items():
            bench.report(f"{label}: a reserve and a settle by hand with httpx2, median", by_hand, "ms")
            bench.report(f"{label}: a step through the SDK, median", through_sdk, "ms")
            bench.report(f"{label}: the SDK, against by hand", through_sdk / by_hand, "x", at_most=1.3)
    imports_s = [float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(9)]
    bench.report("importing the SDK after httpx2, median", statistics.median(imports_s) * 1000, "ms", at_most=30)


def _by_hand(server, run):
    return {"base_url": f"{server.url}/api/v1", "headers": {"authorization": f"Bearer {run.credential}"}}


def _turns(seconds, medians):
    """Yields 0 and 1 in turn, step by step, and fills `medians` with the milliseconds that each took."""
    taken, end_at = ([], []), time.perf_counter() + seconds
    while time.perf_counter() < end_at:
        for turn in (0, 1):
            start = time.perf_counter()
            yield turn
            taken[turn].append(time.perf_counter() - start)
    medians += [statistics.median(each) * 1000 for each in taken]


def _sync_ms(server, key, seconds):
    medians = []
    with (
        spendbrake.Client(server.url, key).run(tenant="acme", feature="bench") as run,
        httpx2.Client(**_by_hand(server, run)) as http,
    ):
        for through_sdk in _turns(seconds, medians):
            if through_sdk:
                with run.reserve(**CALL) as hold:
                    hold.settle(USAGE)
            else:
                grant = http.post("/reservations", json=CALL).raise_for_status().json()
                http.post(f"/reservations/{grant['id']}/settle", json={"usage": USAGE}).raise_for_status().json()
    return medians


async def _async_ms(server, key, seconds):
    medians = []
    async with (
        spendbrake.AsyncClient(server.url, key).run(tenant="acme", feature="bench") as run,
        httpx2.AsyncClient(**_by_hand(server, run)) as http,
    ):
        for through_sdk in _turns(seconds, medians):
            if through_sdk:
                async with run.reserve(**CALL) as hold:
                    await hold.settle(USAGE)
            else:
                grant = (await http.post("/reservations", json=CALL)).raise_for_status().json()
                settled = await http.post(f"/reservations/{grant['id']}/settle", json={"usage": USAGE})
                settled.raise_for_status().json()
    return medians

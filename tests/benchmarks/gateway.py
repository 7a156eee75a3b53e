"""The gateway beside LiteLLM and Portkey, on one simulated provider that answers at once."""

import asyncio
import random
import statistics
import time
from functools import partial

import aiohttp
import psutil

from governance.demo.provider import marker
from governance.launcher.web import raise_open_file_limit
from tests.benchmarks import peers
from tests.benchmarks.bench import worker_megabytes
from tests.benchmarks.load import load, request
from tests.benchmarks.peers import Peer
from tests.benchmarks.traffic import created
from tests.support.server import simulated_provider
from tests.support.waiting import eventually

MODEL = "gpt-6-luna"
RUNS, OPEN_STREAMS = 32, 1000
PACED_STREAMS, PACED_CHUNKS = 20, 200
WORDS = ("the", "agent", "reads", "a", '"file"', "and", "writes", "its", "answer,", "then:", "self.x", "café", "\n")


def chat(kilobytes, seed=0, script=None, **fields):
    """A conversation of messages of 2 KB, each different."""
    rng, roles = random.Random(seed), ("user", "assistant")
    texts = [" ".join(rng.choices(WORDS, k=500))[:2000] for _ in range(kilobytes // 2)]
    texts[-1] += marker(**script) if script else ""
    messages = [{"role": roles[(len(texts) - 1 - n) % 2], "content": text} for n, text in enumerate(texts)]
    return {"model": MODEL, "messages": messages, "max_completion_tokens": 1000, **fields}


def spendbrake(server, provider):
    """Every limit is set, and none is within reach."""
    admin = server.admin
    upstream = {"slug": "openai", "protocol": "openai", "base_url": f"{provider}/v1", "api_key": "simulated"}
    created(admin.post("/providers", json=upstream))
    created(admin.patch("/global", json={"daily_limit_usd": "1000000000", "new_tenant_limit_usd": "100000000"}))
    limits = {"max_steps": 10**9, "max_tokens": 10**15, "max_usd": 10**8, "deadline_s": 86_400}
    created(admin.post("/features", json={"slug": "bench", "normal_tokens_per_s": 1e9, **limits}))
    runs = [created(admin.post("/runs", json={"tenant": f"bench-{n}", "feature": "bench"})) for n in range(RUNS)]
    return Peer(server.url, "/openai/v1/chat/completions", [run["credential"] for run in runs], {}, server.pids("web"))


def calls(peer, kilobytes, seconds, connections=32):
    bodies = [chat(kilobytes, seed) for seed in range(RUNS)]
    requests = [
        request("POST", peer.path, peer.keys[n % len(peer.keys)], b, peer.headers) for n, b in enumerate(bodies)
    ]
    return load(peer.url, requests, seconds=seconds, connections=connections)


def with_client(work, peer):
    async def session():
        async with aiohttp.ClientSession(peer.url, connector=aiohttp.TCPConnector(limit=0)) as client:
            headers = peer.headers | {"Authorization": f"Bearer {peer.keys[0]}"}
            return await work(partial(client.post, peer.path, headers=headers, raise_for_status=True))

    return asyncio.run(session())


async def first_byte_ms(post):
    body, waits = chat(2, stream=True), []
    for _ in range(40):
        began = time.perf_counter()
        async with post(json=body) as reply:
            await reply.content.readany()
            waits.append(time.perf_counter() - began)
            await reply.read()
    return statistics.median(waits) * 1000


def cpu_us_per_chunk(peer):
    """With chunks that arrive one at a time, as a model's do."""
    text = "".join(f"{n:>4}" for n in range(PACED_CHUNKS))  # LiteLLM ends a stream whose chunks repeat.
    body = chat(2, script={"text": text, "chunks": PACED_CHUNKS, "chunk_delay_s": 0.005}, stream=True)

    async def streams(post):
        for reply in await asyncio.gather(*(post(json=body) for _ in range(PACED_STREAMS))):
            assert (await reply.read()).count(b"data:") > PACED_CHUNKS

    def cpu_s():
        return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in peer.pids)

    before = cpu_s()
    with_client(streams, peer)
    return (cpu_s() - before) / (PACED_STREAMS * PACED_CHUNKS) * 1e6


def compare(bench, gateways, direct):
    def each(measure, **more):
        return bench.medians(**{name: partial(measure, peer) for name, peer in (gateways | more).items()})

    def show(label, figures, unit):
        for name, value in figures.items():
            bench.report(f"{label}: {name}", value, unit)

    def added(measure):
        figures = each(measure, direct=direct)
        return {name: figures[name] - figures["direct"] for name in gateways}

    for peer in gateways.values():
        calls(peer, 2, seconds=5)  # Node.js needs this long to compile what is hot.
    for kilobytes, floors in ((2, {"LiteLLM": 10, "Portkey": 1}), (200, {"LiteLLM": None, "Portkey": None})):
        rates = each(lambda peer, size=kilobytes: calls(peer, size, bench.seconds).per_second)
        show(f"{kilobytes} KB prompts, 32 connections", rates, "calls/s")
        for name, floor in floors.items():
            bench.report(
                f"{kilobytes} KB prompts, against {name}", rates["Spendbrake"] / rates[name], "x", at_least=floor
            )
    lone = added(lambda peer: calls(peer, 2, seconds=1, connections=1).median_ms)
    show("added to a lone call, median", lone, "ms")
    bench.report("added to a lone call, against LiteLLM", lone["Spendbrake"] / lone["LiteLLM"], "x", at_most=0.25)
    # Portkey 1.15.2 on Node.js answers every stream with a 500 ("TypeError: immutable").
    gateways = {name: peer for name, peer in gateways.items() if name != "Portkey"}
    show("added to a stream's first byte, median", added(partial(with_client, first_byte_ms)), "ms")
    show("CPU for each chunk of a stream", each(cpu_us_per_chunk), "µs")


def hold_streams_open(bench, provider):
    raise_open_file_limit()
    with bench.server(workers=1, roles=("web",)) as server:
        body = chat(20, script={"hang_after": 2}, stream=True)

        async def hold_and_cut(post):
            replies = []
            while len(replies) < OPEN_STREAMS:
                replies += await asyncio.gather(*(post(json=body) for _ in range(100)))
            bench.report(f"one worker with {OPEN_STREAMS:,} open streams", worker_megabytes(server), "MB", at_most=400)
            created(server.admin.put("/switches/global", json={"engaged": True, "reason": "a benchmark"}))
            engaged = time.perf_counter()
            assert all([b"event: error" in await reply.read() for reply in replies])
            bench.report("from a switch until the last of them is cut", time.perf_counter() - engaged, "s", at_most=1)

        with_client(hold_and_cut, spendbrake(server, provider))


def run(bench):
    with simulated_provider() as provider:
        with bench.server() as server, peers.portkey(provider) as portkey:
            ours = spendbrake(server, provider)
            with peers.litellm(provider, MODEL, workers=len(ours.pids)) as litellm:
                direct = Peer(provider, "/v1/chat/completions", ["simulated"], {}, [])
                compare(bench, {"Spendbrake": ours, "LiteLLM": litellm, "Portkey": portkey}, direct)
            unsettled = "SELECT count(*) FROM ledger_hold WHERE state <> 'settled' OR estimated"
            eventually(lambda: server.sql(unsettled) == [(0,)])
            print(f"  {server.command('verify').stdout.strip()}")
        hold_streams_open(bench, provider)

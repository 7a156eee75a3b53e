"""The gateway beside LiteLLM and Portkey, on one simulated provider that answers at once."""

import asyncio
import json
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
from tests.benchmarks.load import LAP, load, request
from tests.benchmarks.peers import Peer
from tests.benchmarks.traffic import created, put_on_a_plan
from tests.support.server import simulated_provider
from tests.support.waiting import eventually

MODEL = "gpt-6-luna"
RUNS, OPEN_STREAMS = 32, 1000
PACED_STREAMS, PACED_CHUNKS = 20, 200
WORDS = ("the", "agent", "reads", "a", '"file"', "and", "writes", "its", "answer,", "then:", "self.x", "café", "\n")
TURNS, TURNS_SENT = 76, 8  # A conversation of 76 turns is 200 KB.
TARGETS = {
    "2 KB prompts": {"LiteLLM": {"at_least": 13, "goal": 20}, "Portkey": {"at_least": 2, "goal": 3}},
    "200 KB conversations": {"LiteLLM": {"at_least": 10, "goal": 20}, "Portkey": {}},
}


def text(rng, length):
    return " ".join(rng.choices(WORDS, k=length // 4))[:length]


def chat(kilobytes, seed=0, script=None, **fields):
    """A conversation of messages of 2 KB, each different."""
    rng, roles = random.Random(seed), ("user", "assistant")
    texts = [text(rng, 2000) for _ in range(kilobytes // 2)]
    texts[-1] += marker(**script) if script else ""
    messages = [{"role": roles[(len(texts) - 1 - n) % 2], "content": text} for n, text in enumerate(texts)]
    return {"model": MODEL, "messages": messages, "max_completion_tokens": 1000, **fields}


def conversation(seed):
    """A coding agent's last requests, each a tool call and its result longer. Those turns are new on every lap."""
    rng = random.Random(seed)
    parameters = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    functions = [{"name": f"tool_{n}", "description": text(rng, 600), "parameters": parameters} for n in range(12)]
    tools = [{"type": "function", "function": function} for function in functions]
    messages = [{"role": "system", "content": text(rng, 10_000)}, {"role": "user", "content": text(rng, 500)}]
    for turn in range(TURNS):
        is_sent = turn >= TURNS - TURNS_SENT
        name = f"{turn}_{LAP if is_sent else seed}"
        asked = {"name": rng.choice(functions)["name"], "arguments": json.dumps({"path": f"src/{name}.py"})}
        call = {"id": f"call_{name}", "type": "function", "function": asked}
        messages += [
            {"role": "assistant", "content": text(rng, 200), "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": f"# {name}\n{text(rng, rng.randrange(3300))}"},
        ]
        if is_sent:
            yield {"model": MODEL, "messages": list(messages), "tools": tools, "max_completion_tokens": 1000}


def spendbrake(server, provider):
    """Six budgets and every limit of a run are set, and none is within reach. The progress rule is on by default."""
    admin = server.admin
    upstream = {"slug": "openai", "protocol": "openai", "base_url": f"{provider}/v1", "api_key": "simulated"}
    created(admin.post("/providers", json=upstream))
    created(admin.patch("/global", json={"daily_limit_usd": "1000000000", "new_tenant_limit_usd": "100000000"}))
    limits = {"max_steps": 10**9, "max_tokens": 10**15, "max_usd": 10**8, "deadline_s": 86_400}
    created(admin.post("/features", json={"slug": "bench", "normal_tokens_per_s": 1e9, **limits}))
    service = server.client(created(admin.post("/keys", json={"role": "service"}))["key"])
    starts = ({"tenant": f"bench-{n}", "feature": "bench", "user": "ada"} for n in range(RUNS))
    runs = [created(service.post("/runs", json=start)) for start in starts]
    put_on_a_plan(server)
    return Peer(server.url, "/openai/v1/chat/completions", [run["credential"] for run in runs], {}, server.pids("web"))


def prompts():
    return [chat(2, seed) for seed in range(RUNS)]


def conversations():
    """One for each run, taking turns."""
    return [body for turn in zip(*map(conversation, range(RUNS)), strict=True) for body in turn]


def calls(peer, bodies, seconds, connections=32):
    requests = [
        request("POST", peer.path, peer.keys[n % len(peer.keys)], b, peer.headers) for n, b in enumerate(bodies)
    ]
    result = load(peer.url, requests, seconds=seconds, connections=connections)
    time.sleep(result.median_ms / 1000 * 2)  # Or the calls still in flight would be worked off in another's turn.
    return result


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
    said = "".join(f"{n:>4}" for n in range(PACED_CHUNKS))  # LiteLLM ends a stream whose chunks repeat.
    body = chat(2, script={"text": said, "chunks": PACED_CHUNKS, "chunk_delay_s": 0.005}, stream=True)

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
        calls(peer, prompts(), seconds=5)  # Node.js needs this long to compile what is hot.
    for (label, targets), bodies in zip(TARGETS.items(), (prompts(), conversations()), strict=True):
        rates = each(lambda peer, bodies=bodies: calls(peer, bodies, bench.seconds).per_second)
        show(f"{label}, 32 connections", rates, "calls/s")
        for name, target in targets.items():
            bench.report(f"{label}, against {name}", rates["Spendbrake"] / rates[name], "x", **target)
    lone = added(lambda peer: calls(peer, prompts(), seconds=1, connections=1).median_ms)
    show("added to a lone call, median", lone, "ms")
    ratio = lone["Spendbrake"] / lone["LiteLLM"]
    bench.report("added to a lone call, against LiteLLM", ratio, "x", at_most=0.2, goal=0.1)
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

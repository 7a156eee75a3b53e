"""Each tenant has a share of every queue, and a credential is checked before its body is read."""

import asyncio
import json
import os
import signal
import socket
from functools import partial

import pytest
from asgiref.sync import async_to_sync

from governance.api import json_codec
from governance.api.uploads import Uploads
from governance.launcher.protocol import MAX_HEAD_BYTES
from governance.ledger.access.credentials import read_token
from governance.ledger.commands.recovery import decide
from governance.ledger.commands.runs import ReadRun, StartRun, StopRun
from governance.ledger.engine import writer as writing
from governance.ledger.engine.batch import execute
from governance.ledger.runs import checkpoints
from governance.offload import Offload
from governance.shares import FairQueue, SharedReads, Turns
from tenants.errors import Problem
from tenants.services import create_tenant
from tests.support.in_process import Connection
from tests.support.ledger import unique

NUMBERS = [1.5] * 50_000


def test_lines_take_turns_and_only_the_long_one_is_full():
    queue = FairQueue()
    for share, items in {"noisy": range(10), "quiet": "ab"}.items():
        for item in items:
            queue.add(share, item)
    assert [queue.is_full_for(share, 10) for share in ("noisy", "quiet", "new")] == [True, False, False]
    assert (queue.take(6), len(queue)) == ([0, "a", 1, "b", 2, 3], 6)


def test_a_share_that_has_used_its_places_waits_and_its_neighbour_does_not():
    async def story():
        turns = Turns(per_share=1, most=5, in_all=2)
        async with turns.turn("noisy"):
            with pytest.raises(Problem, match="more requests waiting"):
                async with turns.turn("noisy", within_s=0.01):
                    pass
            async with turns.turn("quiet", within_s=0.01):
                return "served"

    assert asyncio.run(story()) == "served"


def test_those_who_ask_during_a_reading_share_the_next_one():
    async def story():
        reads, readings, go_on = SharedReads(), [], asyncio.Event()

        async def read():
            readings.append(number := len(readings))
            await go_on.wait()
            return number

        first = asyncio.create_task(reads.get("run", read))
        while not readings:
            await asyncio.sleep(0)
        later = asyncio.gather(*(reads.get("run", read) for _ in range(100)))
        asyncio.get_running_loop().call_later(0.01, go_on.set)
        return await first, set(await later)

    assert asyncio.run(story()) == (0, {1})


def test_a_tenants_stalled_uploads_hold_up_none_of_its_others():
    async def story():
        uploads, never = Uploads(), asyncio.Event()

        async def upload(size, receive):
            async with uploads.body("acme", {b"content-length": b"%d" % size}, receive, 2**23) as body:
                return len(body)

        async def at_once():
            return {"type": "http.request", "body": b"x" * 50_000}

        stalled = [asyncio.create_task(upload(size, never.wait)) for size in (50_000, 10**6, 2**23) * 20]
        await asyncio.sleep(0)
        return await asyncio.wait_for(upload(50_000, at_once), 1), any(each.done() for each in stalled)

    assert asyncio.run(story()) == (50_000, False)


def test_a_helper_process_that_dies_takes_no_call_with_it():
    async def story():
        offload, heavy = Offload(), b"," * 50_000
        try:
            first = await offload.read("acme", heavy, os.getpid)
            os.kill(first, signal.SIGKILL)
            return first, await offload.read("acme", heavy, os.getpid)
        finally:
            offload.close()

    first, second = asyncio.run(story())
    assert len({first, second, os.getpid()}) == 3


def test_a_tenant_with_many_credentials_fills_only_its_own_share_of_the_writer(admin, monkeypatch):
    noisy = [admin.agent(), *(admin.start() for _ in range(7))]
    admin.tenant("quiet")
    quiet = admin.start("quiet")
    monkeypatch.setattr(writing, "MAX_WAITING_EXPENDABLE", 200)
    monkeypatch.setattr(writing, "SHED_PAUSE_S", 0)

    async def story():
        writer, answered = writing.Writer(Connection.open, deadline_s=60), []

        def read(agent):
            answer = writer.submit(ReadRun(bearer=read_token(agent.key), run_id=agent.id))
            answer.add_done_callback(lambda _: answer.exception() or answered.append(agent))
            return answer

        await asyncio.gather(*map(read, noisy))
        answered.clear()
        await asyncio.gather(*map(read, [*noisy * 50, quiet]), return_exceptions=True)
        return len(answered), answered.index(quiet)

    assert async_to_sync(story)() == (201, 1)


def test_a_long_poll_waits_in_process_as_it_does_in_the_server(admin, monkeypatch):
    agent, waits = admin.agent(), []

    async def changed(_watcher, *interest):
        waits.append(interest)

    monkeypatch.setattr("governance.ledger.engine.watcher.Watcher.changed", changed)
    assert agent.get(f"{agent.path}?wait=600")["state"] == agent.get(f"{agent.path}?wait=9&state=stopped")["state"]
    assert waits == [(agent.id, "running", 1, 60)]


@pytest.mark.parametrize("data", ["é" * 500, ["\\u", "\\", "/", " "] * 50, {"a b": [[], {}, "😀\n\0"]}])
@pytest.mark.parametrize("style", [{}, {"indent": 4}, {"ensure_ascii": False}])
def test_the_quick_size_of_a_checkpoint_is_never_above_its_real_size(data, style):
    assert json_codec.least_size(json.dumps(data, **style).encode()) <= len(checkpoints.encode(data))


def test_an_oversized_checkpoint_is_refused_unread_and_an_indented_one_that_fits_is_kept(admin):
    agent = admin.agent()
    broken = b'{"data": [' + b"1.5," * 2_000_000  # Reading it would give 400.
    assert agent.request("PUT", f"{agent.path}/checkpoint", broken).outcome == "too_large"
    indented = json.dumps({"data": ["é"] * 200_000}, indent=8).encode()
    assert len(indented) > 5_000_000
    assert agent.ok("PUT", f"{agent.path}/checkpoint", indented) == {"bytes": 1_000_001}


@pytest.fixture
def live_run(server):
    tenant = server.admin.post("/tenants", json={"slug": unique("share"), "daily_limit_usd": "5"}).json()["slug"]
    return server.admin.post("/runs", json={"tenant": tenant}).json()


def test_a_large_body_is_read_in_another_process_with_the_same_answers(server, live_run):
    agent = server.client(live_run["credential"])
    assert agent.post("/reservations", json={"tool": "sum", "arguments": NUMBERS}).status_code == 201
    refused = agent.post("/reservations", json={"tool": "sum", "argumentz": NUMBERS}).json()
    assert refused["errors"] == {"argumentz": "Unknown field."}
    agent.put(f"/runs/{live_run['id']}/checkpoint", json={"data": NUMBERS})
    assert agent.get(f"/runs/{live_run['id']}").json()["checkpoint"] == NUMBERS


@pytest.mark.parametrize(
    ("path", "revoked", "status"),
    [
        ("/api/v1/reservations", True, b"401"),
        ("/api/v1/reservations", False, b"401"),
        ("/api/v1/tenants", False, b"401"),
        ("/openai/v1/chat/completions", True, b"402"),
        ("/openai/v1/chat/completions", False, b"401"),
    ],
)
def test_a_credential_that_does_not_count_is_refused_before_its_large_body_is_sent(
    server, live_run, path, revoked, status
):
    server.admin.post(f"/runs/{live_run['id']}/stop")
    key = live_run["credential"] if revoked else "sb_service_" + "0" * 48
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\nContent-Length: 2000000\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(head.encode())
        assert connection.recv(4096).split()[1] == status


def test_headers_without_end_are_refused(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(MAX_HEAD_BYTES + 1, b"x"))
        assert b"over 128 KiB" in connection.recv(4096)


def test_a_checkpoint_that_a_decision_overtakes_is_taken_back(committed_db):
    create_tenant(actor="test", slug="acme", values={"daily_limit_usd": None})
    started = execute(StartRun(tenant="acme"))
    save = partial(checkpoints.save, bearer=read_token(started.credential), run=started.run)
    save(encoded=b"1")
    execute(StopRun(run_id=started.run.id))
    decide(actor="test", run_ids=[started.run.id], action="resume")
    with pytest.raises(Problem) as refused:
        save(encoded=b"2")
    assert (refused.value.code, checkpoints.with_metadata(started.run.id)[0]) == ("credential_revoked", b"1")

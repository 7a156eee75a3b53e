"""A guard in a process that it shares: with other runs, with pools that serve them all, and with other libraries."""

import asyncio
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import httpx2
import pytest
import spendbrake
from langchain_openai import OpenAIEmbeddings
from pydantic_ai import Agent
from spendbrake import _scope
from spendbrake.guards import _intercept, langchain, pydantic_ai

from tests.sdk.test_other_models import Chat, function_model
from tests.sdk.world import MODEL, checked


def ask(_=None):
    return Chat().invoke("Hi").text


def steps(*runs):
    return [run.info.steps for run in runs]


def test_runs_in_threads_at_once_are_each_charged_their_own_calls(world):
    together = threading.Barrier(2)

    def job(calls):
        with world.run() as run, langchain.Guard(run):
            together.wait(10)
            list(shared.map(ask, range(calls)))
        return run

    with ThreadPoolExecutor(2) as jobs, ThreadPoolExecutor(1) as shared:
        assert steps(*jobs.map(job, (1, 3))) == [1, 3]


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, ThreadPool])
def test_a_pool_that_a_run_started_follows_whoever_gives_it_a_job(world, kind):
    with world.run() as first, langchain.Guard(first):
        pool = kind(1)
        list(pool.map(ask, [1]))
    with pool:
        with world.run() as second, langchain.Guard(second):
            list(pool.map(ask, [1, 2]))
        assert list(pool.map(ask, [1])) == ["At most None."]
    assert steps(first, second) == [1, 2]


def test_a_futures_callback_is_charged(world):
    go = threading.Event()
    with world.run() as run, langchain.Guard(run), ThreadPoolExecutor(1) as pool:
        pool.submit(go.wait, 10).add_done_callback(ask)
        go.set()
    assert steps(run) == [1]


def is_guarded():
    return _scope.current.get() is not None


def test_a_forked_worker_does_not_keep_the_run_that_started_it(world):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        with world.run() as run, langchain.Guard(run):
            pool.submit(int).result()
        assert not pool.submit(is_guarded).result()


def test_a_thread_that_outlives_its_run_is_refused_unless_it_enters_another_guard(world):
    go, seen = threading.Event(), []

    def later():
        go.wait(10)
        with world.run() as other, langchain.Guard(other):
            ask()
        with pytest.raises(spendbrake.Stopped) as caught:
            ask()
        seen.extend([*steps(other), caught.value.reason])

    with world.run() as run, langchain.Guard(run):
        (thread := threading.Thread(target=later)).start()
    go.set()
    thread.join()
    assert seen == [1, "finished"]


def test_a_sub_agent_with_a_guard_of_its_own_does_not_hide_a_loop(world):
    async def main():
        async with world.async_run(limits={"max_steps": 12}) as run, pydantic_ai.Guard(run):
            while True:
                async with run.tool("ask_the_clerk", {"order": 7}) as hold:
                    result = await Agent(function_model(), tools=[ask]).run("?", capabilities=[pydantic_ai.Guard(run)])
                    await hold.settle(result=result.output)

    with pytest.raises(spendbrake.Stopped, match=r"no_progress|repeated_tool_call"):
        asyncio.run(main())


def test_embeddings_are_charged_through_someone_elses_wrapper(world):
    class Traced(httpx2.Client):
        def send(self, *args, **kwargs):
            return super().send(*args, **kwargs)

    with world.run() as run, langchain.Guard(run), Traced(verify=False) as http:
        OpenAIEmbeddings(model=MODEL, http_client=http, check_embedding_ctx_length=False).embed_query("Hi")
    assert [(hold["model"], hold["estimated"]) for hold in world.holds] == [(MODEL, False)]


def test_a_method_that_another_library_has_replaced_with_an_object_is_still_wrapped():
    class Tracer:
        def __get__(self, instance, owner):
            return lambda *args: "sent"

    class Client:
        send = Tracer()

    _intercept.wrap(Client, "send", lambda plain, *args: f"held and {plain(*args)}", always=True)
    assert Client().send() == "held and sent"


def test_an_archived_tenant_stops_a_guarded_run(world):
    with pytest.raises(spendbrake.Stopped, match="tenant_archived"), world.run() as run, langchain.Guard(run):
        checked(world.admin.patch(f"/tenants/{world.tenant}", json={"archived": True}))
        ask()
    with pytest.raises(spendbrake.Stopped, match="tenant_archived"):
        world.run().start()

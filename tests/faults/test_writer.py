"""The writer, with one fault at a time at a known point."""

import asyncio
import time
from decimal import Decimal

import psycopg
import pytest

from governance.ledger.commands.recovery import decide
from governance.ledger.commands.reserve import Reserve
from governance.ledger.commands.runs import ClaimRun, StartRun, StopRun
from governance.ledger.commands.settle import Settle
from governance.ledger.engine import writer as writing
from governance.ledger.engine.batch import execute
from governance.ledger.holds.quotes import Order
from governance.ledger.integrity.verification import verify
from governance.ledger.models import Hold, Run
from tenants.errors import Problem
from tenants.lock import TAKE_LOCK
from tenants.services import create_tenant
from tests.conftest import point_django_at
from tests.faults.nemesis import WRITERS_COMMIT
from tests.faults.proxy import DatabaseProxy


@pytest.fixture
def ledger(committed_db):
    """Runs `await story(writer)`, and returns each hold's state and cost."""
    create_tenant(actor="test", slug="acme", values={"daily_limit_usd": None})

    def run(story):
        async def main():
            writer = writing.Writer()
            try:
                await story(writer)
            finally:
                await writer.close()

        asyncio.run(main())
        assert verify().mismatches == []
        return list(Hold.objects.order_by("id").values_list("state", "cost_usd"))

    return run


def reserve(**options):
    return Reserve(tenant="acme", order=Order(usd=Decimal(1), **options))


@pytest.mark.parametrize("committed", [False, True])
def test_a_connection_cut_around_a_commit_neither_loses_nor_doubles_anything(committed_db, ledger, committed):
    async def story(writer):
        proxy.cut(WRITERS_COMMIT, delivered=committed)
        grant = await writer.submit(reserve())
        proxy.cut(WRITERS_COMMIT, delivered=committed)
        await writer.submit(Settle(hold_id=grant.hold.id, usd=Decimal(2)))

    with DatabaseProxy(committed_db) as proxy:
        point_django_at(proxy.url)
        assert (ledger(story), proxy.sprung) == ([("settled", 2)], 2)
        point_django_at(committed_db)


def test_a_command_that_the_database_rejects_costs_the_rest_of_its_batch_nothing(ledger):
    async def story(writer):
        outcomes = await asyncio.gather(
            *map(writer.submit, [reserve(), reserve(tool="\0"), reserve()]), return_exceptions=True
        )
        assert [getattr(outcome, "code", None) for outcome in outcomes] == [None, "internal", None]

    assert ledger(story) == [("open", None)] * 2


def test_a_grant_that_nobody_waits_for_is_taken_back_and_a_settle_still_counts(ledger):
    async def story(writer):
        grant = await writer.submit(reserve())
        for command in (Settle(hold_id=grant.hold.id, usd=Decimal(2)), reserve()):
            writer.submit(command).cancel()

    assert ledger(story) == [("settled", 2), ("released", 0)]


def test_a_full_queue_sheds_reserves_before_settles(ledger):
    async def story(writer):
        grant = await writer.submit(reserve())
        waiting = [writer.submit(reserve()) for _ in range(writing.MAX_WAITING_EXPENDABLE)]
        shed, settle = writer.submit(reserve()), writer.submit(Settle(hold_id=grant.hold.id, usd=Decimal(2)))
        await asyncio.gather(*waiting, shed, settle, return_exceptions=True)
        assert "more requests waiting" in shed.exception().detail

    assert ledger(story)[0] == ("settled", 2)


def test_a_frozen_holder_of_the_lock_is_ended_and_until_then_reserves_fail_closed(committed_db, ledger):
    async def story(writer):
        began = time.monotonic()
        with pytest.raises(Problem, match="not answering"):
            await writer.submit(reserve())
        while isinstance((await asyncio.gather(writer.submit(reserve()), return_exceptions=True))[0], Problem):
            assert time.monotonic() - began < 60
        assert time.monotonic() - began > 4.5

    with psycopg.connect(committed_db) as holder:
        holder.execute(TAKE_LOCK)
        assert [state for state, _ in ledger(story)].count("open") == 1
        with pytest.raises(psycopg.OperationalError):
            holder.execute("SELECT 1")


def test_a_start_and_a_claim_that_nobody_hears_of_are_taken_back(ledger):
    stopped = execute(StopRun(run_id=execute(StartRun(tenant="acme")).run.id)).run
    decide(actor="test", run_ids=[stopped.id], action="resume")

    async def story(writer):
        for command in (StartRun(tenant="acme"), ClaimRun(run_id=stopped.id)):
            writer.submit(command).cancel()

    ledger(story)
    assert list(Run.objects.order_by("id").values_list("state", "generation")) == [("resumable", 2), ("finished", 1)]

"""A call that has been granted: forward it, pass the reply on, and end its hold exactly once."""

import asyncio
from contextlib import suppress

import aiohttp

from governance.gateway import errors, holding, upstream
from governance.gateway.bound import PAGE_TOKENS, Bound
from governance.gateway.errors import GatewayProblem
from governance.gateway.events import MAX_KEPT_BYTES, TAIL_BYTES, Framing
from governance.gateway.incoming import TAKE_REPLY_WITHIN_S, Incoming, Services, send_error
from governance.gateway.memory import Recall, Reply
from governance.gateway.protocols.base import Endpoint
from governance.gateway.tally import Tally
from governance.ledger.commands.reserve import Grant
from governance.ledger.commands.runs import StopRun
from governance.ledger.commands.settle import Release, Settle
from governance.ledger.engine.watcher import Interest, WhyCut
from tenants.errors import Problem
from tenants.money import plain

MAX_ERROR_BYTES = 2**16
TAKE_ERROR_WITHIN_S = 2
COUNT_AFTER_CUT_WITHIN_S = 5
WORTH_COUNTING_TOKENS = 1000
USAGE_FOLLOWS_WITHIN_S = 2
UNREAD_BYTES = 2**14  # With more than this waiting, the provider was further on than what we had read.
LOWERED_HEADERS = {"max_output_tokens": b"spendbrake-lowered-cap", "tool_uses": b"spendbrake-lowered-uses"}
LEFT = Problem("invalid", "The client left before the reply was complete.")


class Relay:
    def __init__(
        self, services: Services, incoming: Incoming, endpoint: Endpoint, bound: Bound, grant: Grant, recall: Recall
    ) -> None:
        assert grant.upstream and grant.hold.model
        self.services, self.incoming, self.path = services, incoming, endpoint.path(grant.hold.model)
        self.bound, self.hold, self.recall = bound, grant.hold, recall
        self.until_deadline = grant.hold.timeout_s < grant.call_timeout_s
        self.endpoint, self.provider = endpoint, grant.upstream
        self.target = upstream.target_of(grant.upstream)
        self.meter = endpoint.meter(bound)
        self.headers = _our_headers(grant, bound)
        self.limit = asyncio.timeout(self.hold.timeout_s)
        self.reply: aiohttp.ClientResponse | None = None
        self.events: Framing | None = None
        self.started = False  # The client has our status line.
        self.unbilled: str | None = None  # Why the provider cannot have charged.
        self.ended = False
        self.read_bytes = 0
        self.cut_by: Problem | None = None
        self.interest: Interest | None = None
        self.listening: asyncio.Task[None] | None = None

    async def run(self) -> None:
        try:
            trouble: Problem | None = None
            try:
                async with self.limit:
                    rest = await self._exchange()
            except errors.NotSent as error:
                trouble, self.unbilled = error, error.detail
            except (Problem, *upstream.BROKEN) as error:
                trouble = error if isinstance(error, Problem) else self.cut_by or self._explain(error)
            finally:
                self._close()
            if self.limit.expired() and not self.cut_by:
                trouble = await self._time_is_up()
            tally = Tally(self.bound, self.meter, self.provider)
            if trouble and self.incoming.body.kept and not self.unbilled and tally.lacks_input:
                await self._report(trouble)  # The client does not wait for the count.
                return await self._end(tally, trouble, await self._count_input())
            await self._end(tally, trouble)
        finally:
            if not self.ended:  # Shutdown has run out of patience, or we have a fault.
                tally = Tally(self.bound, self.meter, self.provider)
                ending = self._ending(tally, "Spendbrake stopped before the reply was complete.")
                self.services.committer.later(ending, self.hold.tenant_id)
        return await (self._report(trouble) if trouble else self._deliver(rest))

    async def _exchange(self) -> bytes:
        """Returns what the client gets only once the hold has ended, so that its next call finds it so."""
        if self.bound.stream:
            self._watch()
            if self.bound.unseen or self.bound.guessed_tokens > WORTH_COUNTING_TOKENS:
                self.incoming.body.keep_for_counting()
        self.reply = reply = await self.incoming.forward(self.services, self.target, self.path)
        self.headers += self.target.reply_headers(reply)
        if reply.status >= 300:
            self.unbilled = f"The provider answered {reply.status}."
            if reply.status < 400:
                raise GatewayProblem("provider_error", "The provider answered with a redirect. Check its base URL.")
            return self.target.scrub_error(await upstream.read_up_to(reply, MAX_ERROR_BYTES))
        if self.incoming.protocol.stream_type in reply.headers.get("content-type", "").lower():
            return await self._stream(reply)
        content = await upstream.read_up_to(reply, MAX_KEPT_BYTES)
        if len(content) > MAX_KEPT_BYTES:
            return await self._pass_large(reply, content)
        self.meter.whole(content)
        if self.meter.failed:
            return self.target.scrub_error(content)
        return content if self.meter.reply.usage else self.target.scrub(content)

    async def _stream(self, reply: aiohttp.ClientResponse) -> bytes:
        self._watch()
        self.events = events = self.incoming.protocol.framing(self.meter, self.target.scrub, self.target.scrub_error)
        await self._start([(b"x-accel-buffering", b"no")])
        read, send, meter = reply.content.readany, self.incoming.send, self.meter
        while chunk := await read():
            self.read_bytes += len(chunk)
            ready = events.feed(chunk)
            if meter.ended:
                return ready + await self._after_the_end(reply, events)
            if ready:
                await send({"type": "http.response.body", "body": ready, "more_body": True})
        rest = events.finish()
        if not meter.complete:
            raise GatewayProblem("provider_error", "The provider's stream ended before its last event.")
        return rest

    async def _after_the_end(self, reply: aiohttp.ClientResponse, events: Framing) -> bytes:
        """Reading to the close keeps the connection for another call, but is not worth a long wait."""
        rest = b""
        if not reply.content.at_eof():
            with suppress(*upstream.BROKEN):
                async with asyncio.timeout(0.25):
                    rest = await upstream.read_up_to(reply, MAX_ERROR_BYTES)
        return events.feed(rest) + events.finish()

    async def _pass_large(self, reply: aiohttp.ClientResponse, chunk: bytes) -> bytes:
        await self._start([])
        tail = bytearray()
        while chunk:
            tail += chunk[-TAIL_BYTES:]
            del tail[:-TAIL_BYTES]
            await self.incoming.send({"type": "http.response.body", "body": chunk, "more_body": True})
            chunk = await reply.content.readany()
        self.meter.skim(bytes(tail))
        return b""

    async def _start(self, more: list[tuple[bytes, bytes]]) -> None:
        assert self.reply
        await self.incoming.start(self.reply.status, self.headers + more)
        self.started = True

    # Cutting a stream. A plain call runs on, since the provider would charge for it all the same.

    def _watch(self) -> None:
        if self.interest is None:
            hold = self.hold
            self.interest = Interest(hold.run_id, "running", hold.generation or 0, self._changed, hold)
            self.services.watcher.add(self.interest)
            self.listening = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        await self.incoming.receive()  # After the body, the only message is that the client has left.
        if self.meter.complete:  # Many clients leave at `finish_reason`, one chunk before the usage.
            await asyncio.sleep(USAGE_FOLLOWS_WITHIN_S)
        self._cut(LEFT)

    def _changed(self) -> None:
        assert self.interest
        self.services.watcher.remove(self.interest)
        self.services.committer.spawn(self._ask_why(self.interest))

    async def _ask_why(self, interest: Interest) -> None:
        try:
            interest.state, interest.generation = await self.services.writer.submit(
                WhyCut(hold=self.hold), self.hold.tenant_id
            )
        except Problem as why:
            if why.status < 500:
                return self._cut(why)
        if self.listening:
            self.services.watcher.add(interest)
        return None

    def _cut(self, why: Problem) -> None:
        if self.listening and not (self.cut_by or self.limit.expired() or self.meter.ended):
            self.cut_by = why
            self.limit.reschedule(0)

    def _close(self) -> None:
        self.incoming.body.drop()
        self.meter.close()
        if self.interest and self.listening:
            self.services.watcher.remove(self.interest)
            self.listening.cancel()
            self.listening = None
        if self.reply:
            if self.reply.content.total_bytes - self.read_bytes > UNREAD_BYTES:
                self.meter.hidden = self.meter.missed = True
            self.reply.close()  # A reply that was read to its end has already given its connection back.

    # Ending

    def _explain(self, error: Exception) -> Problem:
        if isinstance(error, upstream.NOT_SENT):
            self.unbilled = f"Spendbrake could not connect to the provider {self.incoming.slug!r}."
            return GatewayProblem("provider_error", f"{self.unbilled} Nothing was charged.")
        return GatewayProblem("provider_error", "The connection to the provider broke before the reply was complete.")

    async def _time_is_up(self) -> Problem:
        hold = self.hold
        reason = "deadline" if self.until_deadline else "call_timeout"
        if hold.run_id:
            stop = StopRun(run_id=hold.run_id, reason=reason, generation=hold.generation)
            await self.services.committer.commit(stop, hold.tenant_id)
        if self.until_deadline:
            return Problem(reason, f"Run {hold.run_id} reached its deadline during this call.", run=hold.run_id)
        return GatewayProblem(reason, f"The call did not end within {hold.timeout_s:,.0f} s.", run=hold.run_id)

    async def _count_input(self) -> int | None:
        with suppress(holding.CountFailed, TimeoutError, Problem):
            async with asyncio.timeout(COUNT_AFTER_CUT_WITHIN_S):
                return await holding.count_input(self.services, self.incoming, self.endpoint, self.provider)
        return None

    def _ending(self, tally: Tally, trouble: str | None, counted: int | None = None) -> Settle | Release:
        self.ended = True
        if self.unbilled:
            return Release(hold_id=self.hold.id, run_id=self.hold.run_id, note=self.unbilled)
        settle = tally.settlement(self.hold, trouble, counted)
        if self.hold.run_id and self.bound.continuable:
            settle.asked = self.meter.calls()
        return settle

    async def _end(self, tally: Tally, trouble: Problem | None, counted: int | None = None) -> None:
        ending = self._ending(tally, trouble.detail if trouble else None, counted)
        ended = await self.services.committer.commit(ending, self.hold.tenant_id)
        if ended and ended.cost_usd is not None:
            self.headers.append((b"spendbrake-cost-usd", plain(ended.cost_usd).encode()))
        if tally.usage and tally.is_final:
            usage, reply_id = tally.usage, self.meter.reply.id
            if self.hold.model == self.bound.model and not usage.parts:
                self.recall.keep_count(self.bound, usage.input_tokens)
            if self.bound.continuable and type(reply_id) is str:
                self.recall.keep_reply(reply_id, Reply(usage.total_input_tokens + usage.total_output_tokens))

    async def _deliver(self, rest: bytes) -> None:
        assert self.reply
        if self.started:
            await self.incoming.finish(rest, TAKE_REPLY_WITHIN_S)
        else:
            await self.incoming.answer(self.reply.status, self.headers, rest)

    async def _report(self, trouble: Problem) -> None:
        protocol = self.incoming.protocol
        if not self.started:
            ours = [header for header in self.headers if header[0].startswith(b"spendbrake-")]
            await send_error(self.incoming.send, protocol, trouble, ours)
        elif self.events and not self.events.mid_event:
            await self.incoming.finish(
                protocol.error_event(errors.for_reader(trouble), self.meter), TAKE_ERROR_WITHIN_S
            )
        else:
            await self.incoming.hang_up()


def _our_headers(grant: Grant, bound: Bound) -> list[tuple[bytes, bytes]]:
    hold, left = grant.hold, grant.remaining
    headers = [
        (b"spendbrake-reservation", hold.id.encode()),
        (b"spendbrake-model", str(hold.model).encode()),
        (b"spendbrake-last-step", b"true" if grant.last_step else b"false"),
    ]
    if hold.run_id:
        headers.append((b"spendbrake-run", hold.run_id.encode()))
    if left.usd is not None:
        headers.append((b"spendbrake-remaining-usd", plain(left.usd).encode()))
    if left.steps is not None:
        headers.append((b"spendbrake-remaining-steps", b"%d" % left.steps))
    if left.tokens is not None:
        headers.append((b"spendbrake-remaining-tokens", b"%d" % left.tokens))
    if bound.cap_added:
        headers.append((b"spendbrake-added-cap", str(bound.output_cap).encode()))
    if bound.pages_cut:
        headers.append((b"spendbrake-lowered-page", b"%d" % PAGE_TOKENS))
    for what, change in (hold.lowered or {}).items():
        headers.append((LOWERED_HEADERS[what], b"%d" % change["to"]))
    return headers

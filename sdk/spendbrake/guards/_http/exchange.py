"""One request to a provider, from its hold to its settle."""

import functools
import json
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, suppress
from typing import Any

from spendbrake import _scope
from spendbrake._failures import UNBILLED
from spendbrake.guards import _cuts
from spendbrake.guards._errors import raised_as
from spendbrake.guards._holds import ModelHold
from spendbrake.guards._http import counting, requests
from spendbrake.guards._http.ports import Port
from spendbrake.guards._http.replies import Reply
from spendbrake.guards._meter import LONGEST_PAUSE_S, Meter

WORTH_COUNTING_TOKENS = 1000


async def metered(meter: Meter, port: Port, request: Any, endpoint: str, passed_on: tuple[type, ...]) -> Any:
    scope = _scope.current.get()
    paid = requests.PaidRequest(request, endpoint, (scope and scope.sender) or _scope.Sender(), meter.bounds)
    paid.ask.count = functools.partial(counting.count_input, port, request, paid)

    async def start(hold: ModelHold) -> Any:
        try:
            content = paid.as_granted(hold)
        except Exception:
            await hold.release()
            raise
        return await port.send(port.request_like(request, content, hold.timeout_s))

    async def chunks(stack: AsyncExitStack) -> AsyncGenerator[bytes]:
        with raised_as(*passed_on):
            async with stack, aclosing(hold.events(port.chunks(response))) as stream:
                async for chunk in stream:
                    reply.feed(chunk)
                    if reply.ended:  # The reader may never ask for more.
                        await end()
                    yield chunk

    async def end() -> None:
        if hold.ended:
            return
        if reply.failed_before_output:
            await hold.release()
        elif is_a_stream and not (reply.is_billed and reply.summary()) and hold.can_estimate(reply.shown):
            await _settle_cut(hold, port, request, paid, reply)
        elif reply.is_billed:
            await hold.settle_reply(reply.summary(), reply_id=reply.id, failed=reply.failed)

    shown = _cuts.Shown(may_reason_with_no_sign=_cuts.may_reason_with_no_sign(paid.body, paid.ask.terms))
    reply = Reply(shown, paid.sure_searches)
    async with AsyncExitStack() as stack:
        hold, response = await stack.enter_async_context(meter.model(paid.ask, start))
        is_a_stream = paid.streams and "json" not in response.headers.get("content-type", "")
        stack.push_async_callback(end)
        stack.push_async_callback(port.close, response)
        if not response.is_success:
            await _failed(hold, response)
        elif is_a_stream:
            rest = stack.pop_all()
            return await port.response_like(response, chunks(rest), rest.aclose)
        content = await hold.within_limits(functools.partial(port.read, response))
        with suppress(ValueError, RecursionError):
            reply.whole(json.loads(content))
    return response


async def _settle_cut(hold: ModelHold, port: Port, request: Any, paid: requests.PaidRequest, reply: Reply) -> None:
    reply.shown.close()
    counted = None
    if not _cuts.counted_input(reply.so_far["usage"]) and hold.guessed_tokens > WORTH_COUNTING_TOKENS:
        counted = await counting.count_input(port, request, paid, counting.COUNT_AFTER_CUT_WITHIN_S)
    await hold.settle_cut(reply.shown, reply.so_far, counted, failed=reply.failed or not reply.ended)


async def _failed(hold: ModelHold, response: Any) -> None:
    await (hold.release() if response.status_code in UNBILLED else hold.settle_reply(None, failed=True))
    pause_s = response.headers.get("retry-after", "")
    if pause_s.isdecimal() and float(pause_s) > LONGEST_PAUSE_S:  # Anthropic's client would sleep through it all.
        response.headers["x-should-retry"] = "false"

"""What feeds the progress rule: a run's tool calls and their results, from the API or from a conversation.

Arguments and results are kept only as digests. Nothing here does any I/O.
"""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct, structs

from governance.ledger import ids
from governance.ledger.engine.rows import HoldState, Limits, RunState
from governance.ledger.runs import progress, result_text
from governance.ledger.runs.progress import Progress, Result, Step

MAX_MARKERS = 32  # One for each request, so this many conversations may go on side by side in a run.
NO_RESULT = Result("", length=0)
Asked = Mapping[str, tuple[str, str]]  # The tool and the digest of each call that a reply asked for, by id.


class ToolCall(Struct):
    """A result that the gateway read from a conversation, with its call."""

    id: str
    marker: str  # The same whenever this very result is seen again, as in a retry or a later turn.
    result: Result
    call: tuple[str, str] | None  # Its tool and digest. None if only the provider has that part of the conversation.


class News(Struct, frozen=True):
    """What a step says has happened since the one before."""

    calls: Sequence[ToolCall] = ()
    after_person: bool | None = None  # None where the caller does not say.


class Standing(Struct, frozen=True):
    """Where a run would stand if one more call were granted."""

    progress: Progress | None = None
    step: Step | None = None  # The one that this call closes.
    repeated_tool: str | None = None
    repeats: int = 0


def call_digest(tool: str, arguments: Any) -> str:
    """Equal when the names and the canonical arguments (RFC 8785) are: key order and a number's spelling do not count.

    The standard library does this many times faster than that RFC's own, and also takes what the RFC has no place
    for: ids past 2**53, infinities and unpaired surrogates.
    """
    canonical = json.loads(json.dumps(arguments, default=float), parse_float=_number)
    return ids.digest(tool, json.dumps(canonical, sort_keys=True))


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def read_result(text: str, *, failed: bool = False) -> Result:
    state = "failed" if failed else result_text.state_of(text)
    return Result(ids.digest(text), ids.digest(result_text.gist_of(text, failed=state == "failed")), len(text), state)


def before_tool(run: RunState, limits: Limits, tool: str, key: str) -> Standing:
    state, step = run.progress or Progress(), None
    # A run need not reserve its model calls, and a loop need not ask a model what to do next.
    if not run.steps or progress.is_in_step(state, key):
        state, step = progress.close_step(state, limits.polling_tools)
    state = structs.replace(progress.ask(state, key), replied=False)
    return Standing(state, step, tool, 0 if tool in limits.polling_tools else state.repeats[key].count)


def before_step(run: RunState, limits: Limits, news: News, now: datetime) -> Standing:
    if run.progress is None and not news.calls:
        return Standing()
    state = run.progress or Progress()
    # A model that replied and called no tool has most likely answered a person, who has now spoken again.
    if news.after_person or (news.after_person is None and state.replied):
        fresh = structs.replace(progress.afresh(state), repeats={} if news.after_person else state.repeats)
        return Standing(fresh, Step(afresh=True) if state.results else None)
    repeats, repeated_tool = 0, None
    for tool, key, result in _unseen(state, news.calls):
        state = progress.answer(progress.ask(state, key), tool, key, result, now.timestamp())
        if state.repeats[key].count > repeats and tool not in limits.polling_tools:
            repeats, repeated_tool = state.repeats[key].count, tool
    if news.calls:
        answered = {_id_key(call.id) for call in news.calls}
        state = structs.replace(
            state,
            markers=progress.remember(state.markers, progress.short(news.calls[-1].marker), MAX_MARKERS),
            awaited={call_id: call for call_id, call in state.awaited.items() if call_id not in answered},
        )
    return Standing(*progress.close_step(state, limits.polling_tools), repeated_tool, repeats)


def after_call(run: RunState, hold: HoldState, result: Result | None, asked: Asked, now: datetime) -> Progress | None:
    """The run's progress once this hold has been settled."""
    state = run.progress
    if hold.tool and hold.call_key:
        result = result or structs.replace(NO_RESULT, state="failed" if hold.failed else "done")
        return progress.answer(state or Progress(), hold.tool, hold.call_key, result, now.timestamp())
    if asked:  # Kept with the run, since another worker may get their results.
        state = state or Progress()
        calls = {_id_key(call_id): (tool, progress.call_key(tool, digest)) for call_id, (tool, digest) in asked.items()}
        return structs.replace(state, awaited=dict([*(state.awaited | calls).items()][-progress.MAX_CALLS_IN_A_STEP :]))
    if state and hold.is_step and hold.model and not (hold.gateway or hold.failed or state.step_calls):
        return structs.replace(state, replied=True)
    return state


def _unseen(state: Progress, calls: Sequence[ToolCall]) -> list[tuple[str, str, Result]]:
    """Those after the last one that an earlier request brought, each with its tool and its key."""
    found = []
    for each in reversed(calls):
        if progress.short(each.marker) in state.markers:
            break
        if each.call:
            found.append((each.call[0], progress.call_key(*each.call), each.result))
        elif awaited := state.awaited.get(_id_key(each.id)):
            found.append((*awaited, each.result))
    return found[::-1]


def _id_key(call_id: str) -> str:
    return progress.short(call_id).hex()

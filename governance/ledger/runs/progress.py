"""The progress rule: do a run's steps still bring anything new? Pure, with constant memory for each run.

A step is a model call with the tool calls that it asked for. One that brings a new result halves the run's score, and
one that does not adds up to 1. `rules` refuses the next step once the score reaches `stall_limit`.
"""

import hashlib
import math
from collections.abc import Collection

from msgspec import Struct, structs

BRIEF_LENGTH = 256  # A success this short only acknowledges a call, so it says the same whatever was done.
NEW_CALL_WEIGHT = 0.4  # For a new call whose result has been seen before, but may still tell the agent something.
POLL_INTERVAL_S = 1  # An agent that is told to wait, and asks again no sooner than this, is polling.
POLL_WEIGHT = 0.05
BATCH_LENGTH = 3  # This many changes in a row are a batch of writes.
NEGLIGIBLE_SCORE = 0.01

# A run remembers only its latest digests, each cut to a few bytes.
DIGEST_BYTES = 4
MAX_RESULTS = 96
MAX_CALLS = 64
MAX_CALLS_IN_A_STEP = 32
MAX_TOOLS_NAMED = 4
TOOL_DIGITS = 4


class Result(Struct, frozen=True):
    """What a tool returned. A caller that sends only a digest leaves the gist and the length unknown."""

    digest: str
    gist: str | None = None  # A digest of the result without its times and ids.
    length: int | None = None
    state: str = "done"  # Or "failed", or "pending" for work that is still going on.

    @property
    def failed(self) -> bool:
        return self.state == "failed"

    @property
    def acknowledges(self) -> bool:
        return self.state != "failed" and (self.length or 0) <= BRIEF_LENGTH


class Step(Struct, frozen=True, omit_defaults=True):
    """What one step brought."""

    new: bool = False
    stale: dict[str, float] = {}  # What each tool that brought nothing new weighs. The heaviest counts.
    afresh: bool = False  # A person spoke after it.
    score: float = 0  # The run's, after this step.


class Repeat(Struct, frozen=True, array_like=True):
    count: int
    result: bytes = b""  # The latest.


class Progress(Struct, frozen=True, omit_defaults=True):
    score: float = 0
    results: bytes = b""
    calls: bytes = b""  # A call that failed has another digest here than one that succeeded.
    repeats: dict[str, Repeat] = {}  # Calls since the last new result, for `repeat_limit`.
    changes: int = 0  # New calls that were acknowledged, such as edits. After one, it is fair to check again.
    changes_in_a_row: int = 0
    checked: bytes = b""  # Calls since the latest change.
    pending_at: float = 0  # When a result last said to wait.
    polling_steps: int = 0  # How many more steps count as polling.
    # The step that is open:
    step_calls: bytes = b""
    new: bool = False
    stale: dict[str, float] = {}
    # Kept by `tool_calls`, which feeds the rule:
    markers: bytes = b""  # Where each conversation had got to.
    awaited: dict[str, tuple[str, str]] = {}  # The tool and key of calls that only the provider keeps, by id.
    replied: bool = False  # A model has replied, and no tool has been called since.


def call_key(tool: str, call_digest: str) -> str:
    """Short enough to keep. The keys of one tool begin alike."""
    return short(tool).hex()[:TOOL_DIGITS] + call_digest[: 2 * DIGEST_BYTES]


def ask(progress: Progress, key: str, times: int = 1) -> Progress:
    """Count a call whose result is yet to come; or with -1, take back one that was never made."""
    repeats = dict(progress.repeats)
    earlier = repeats.pop(key, Repeat(0))
    repeats[key] = Repeat(max(earlier.count + times, 0), earlier.result)
    if len(repeats) > MAX_CALLS_IN_A_STEP:
        del repeats[next(iter(repeats))]
    return structs.replace(progress, repeats=repeats)


def answer(progress: Progress, tool: str, key: str, result: Result, at: float) -> Progress:
    """Add a result to the open step. `at` is in seconds."""
    if result.state == "pending":
        # Two steps, since the next may do nothing but sleep.
        polling_steps = 2 if at - progress.pending_at >= POLL_INTERVAL_S else progress.polling_steps
        progress = structs.replace(progress, pending_at=math.floor(10 * at) / 10, polling_steps=polling_steps)
    call, exact, alike = short(key), short(result.digest), _likeness(progress, key, result)
    unseen = exact not in progress.results
    is_change = call not in progress.calls and result.acknowledges
    in_a_row = progress.changes_in_a_row + 1 if is_change else 0
    # Though every write says "ok", these are news. Otherwise the odd failure among many would add up to a stop.
    moves_on = in_a_row >= BATCH_LENGTH or _succeeds_at_last(progress, key, result)
    new = moves_on or (unseen and alike not in progress.results)
    stale = progress.stale
    if not new and (tool in stale or len(stale) < MAX_TOOLS_NAMED):
        stale = stale | {tool: max(_weight(progress, call, result), stale.get(tool, 0))}
    return structs.replace(
        progress,
        results=remember(remember(progress.results, exact, MAX_RESULTS), alike, MAX_RESULTS),
        calls=remember(progress.calls, _as_failed(key) if result.failed else call, MAX_CALLS),
        repeats=_repeats_after(progress, key, exact, unseen=unseen, is_change=is_change),
        changes=progress.changes + is_change,
        changes_in_a_row=in_a_row,
        checked=call if is_change else remember(progress.checked, call, MAX_CALLS_IN_A_STEP),
        step_calls=remember(progress.step_calls, call, MAX_CALLS_IN_A_STEP),
        new=progress.new or new,
        stale=stale,
    )


def close_step(progress: Progress, polling_tools: Collection[str]) -> tuple[Progress, Step | None]:
    """Score the open step, if it has any results."""
    if not progress.step_calls:
        return progress, None
    step = Step(new=True) if progress.new else Step(stale=progress.stale)
    step = structs.replace(step, score=score_after(progress.score, step, polling_tools))
    polling_steps = max(progress.polling_steps - 1, 0)
    closed = structs.replace(
        progress, score=step.score, polling_steps=polling_steps, step_calls=b"", new=False, stale={}
    )
    return closed, step


def score_after(score: float, step: Step, polling_tools: Collection[str]) -> float:
    if step.afresh or (step.new and score < NEGLIGIBLE_SCORE):
        return 0
    if step.new:
        return score / 2
    weights = (weight for tool, weight in step.stale.items() if tool not in polling_tools)
    return round(score + max(weights, default=0), 4)


def afresh(progress: Progress) -> Progress:
    """Forgets all but the place in the conversation, so that no old result is counted again."""
    return Progress(markers=progress.markers, awaited=progress.awaited)


def is_in_step(progress: Progress, key: str) -> bool:
    return short(key) in progress.step_calls


def short(text: str) -> bytes:
    return hashlib.blake2s(text.encode(errors="backslashreplace"), digest_size=DIGEST_BYTES).digest()


def remember(digests: bytes, digest: bytes, most: int) -> bytes:
    """Puts it last, and forgets what was seen longest ago."""
    return (digests.replace(digest, b"") + digest)[-most * DIGEST_BYTES :]


def _as_failed(key: str) -> bytes:
    return short(f"{key} failed")


def _succeeds_at_last(progress: Progress, key: str, result: Result) -> bool:
    return not result.failed and _as_failed(key) in progress.calls and short(key) not in progress.calls


def _weight(progress: Progress, call: bytes, result: Result) -> float:
    """Of a result that is not new."""
    if result.failed:
        # Another id in it may mean something, unless the call was made before and nothing has been changed since.
        return 1 if call in progress.checked or short(result.digest) in progress.results else NEW_CALL_WEIGHT
    if call not in progress.calls:
        return 0 if result.acknowledges else NEW_CALL_WEIGHT
    if progress.changes and call not in progress.checked and result.acknowledges:
        return 0
    return POLL_WEIGHT if progress.polling_steps else 1


def _likeness(progress: Progress, key: str, result: Result) -> bytes:
    """Equal for results that differ in nothing that matters."""
    if result.gist is None and result.failed:  # Its text is unknown, but the same call failed and nothing has changed.
        return short(f"{key} {progress.changes}")
    if result.gist in (None, result.digest):
        return short(result.digest)
    # Another call's success is about something else, even if only an id shows that.
    return short(f"{'' if result.failed else key} {result.gist}")


def _repeats_after(progress: Progress, key: str, exact: bytes, *, unseen: bool, is_change: bool) -> dict[str, Repeat]:
    """A new result restarts every count. A change restarts those of other tools, as an edit does a linter's."""
    own = progress.repeats.get(key, Repeat(1))
    counted = {key: Repeat(own.count if own.result in (b"", exact) else 1, exact)}
    if unseen and own.result != exact:
        return counted
    tool = key[:TOOL_DIGITS]
    kept = {other: repeat for other, repeat in progress.repeats.items() if not is_change or other.startswith(tool)}
    return dict([*(kept | counted).items()][-MAX_CALLS_IN_A_STEP:])

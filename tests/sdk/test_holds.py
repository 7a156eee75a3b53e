import contextlib
import dataclasses
import datetime
import time
from decimal import Decimal

import anthropic
import httpx2
import openai
import pytest
import spendbrake

from tests.sdk.world import CALL, CHEAP_MODEL, COST, HELD, MODEL, USAGE
from tests.support.server import free_port

MESSAGES = [{"role": "user", "content": "Hi"}]
ESTIMATED, RELEASED = ("settled", HELD, True), ("released", 0, False)


def cost_of(world, usage):
    with world.run() as run, run.reserve(**CALL) as hold:
        hold.settle(usage)
    return hold.cost_usd, hold.estimated


def chat(hold, **options):
    with openai.OpenAI(timeout=hold.timeout_s, **{"max_retries": 0} | options) as client:
        return client.chat.completions.create(model=hold.model, messages=MESSAGES)


def test_the_official_sdks_own_objects_settle_whole_or_as_usage(world):
    with openai.OpenAI() as gpt, anthropic.Anthropic() as claude:
        replies = [
            gpt.chat.completions.create(model=MODEL, messages=MESSAGES),
            gpt.responses.create(model=MODEL, input="Hi"),
            claude.messages.create(model=MODEL, max_tokens=50, messages=MESSAGES),
        ]
    for part in (lambda reply: reply, lambda reply: reply.usage, lambda reply: reply.model_dump()):
        costs = [cost_of(world, part(reply)) for reply in replies]
        assert (sum(cost for cost, _ in costs), any(guess for _, guess in costs)) == (world.billed, False)


def test_a_whole_reply_is_billed_as_the_model_that_it_names(world):
    assert cost_of(world, {"model": CHEAP_MODEL, "usage": USAGE}) == (COST / 100, False)


@dataclasses.dataclass(slots=True)
class GeminiUsage:
    prompt_token_count: int = 1000
    candidates_token_count: int = 60
    thoughts_token_count: int = 40


def langchain_usage(**details):
    return {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100, "input_token_details": details}


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        (GeminiUsage(), COST),
        ({"usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100}}, COST),
        (
            {"prompt_tokens": Decimal(1000), "completion_tokens": 100.0, "at": datetime.date.min, "x": float("nan")},
            COST,
        ),
        (langchain_usage(cache_read=800), Decimal("0.0016")),
        (langchain_usage(cache_read=500, cache_creation=400), Decimal("0.00225")),
        (langchain_usage(cache_read=500, cache_creation=0, ephemeral_1h_input_tokens=400), Decimal("0.00285")),
        (langchain_usage(cached_tokens=800, text_tokens=1000), Decimal("0.0016")),
    ],
)
def test_other_shapes_of_usage_are_priced_exactly(world, usage, cost):
    assert cost_of(world, usage) == (cost, False)


class Explosive:
    def model_dump(self, **_):
        raise RuntimeError

    def __repr__(self):
        raise RuntimeError


def cycle():
    loop = {}
    loop["self"] = loop
    return loop


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


UNREADABLE = {
    "none": None,
    "text": "12 tokens",
    "nan": {"prompt_tokens": float("nan")},
    "negative": {"input_tokens": -1},
    "cycle": cycle(),
    "explosive": Explosive(),
    "huge": USAGE | {"text": "x" * 3_000_000},
    "deep": USAGE | {"list": nested(200)},
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_usage_that_cannot_be_read_charges_the_hold(world, kind):
    assert cost_of(world, UNREADABLE[kind]) == (HELD, True)


def test_a_block_with_no_settle_charges_the_hold(world):
    with world.run() as run:
        with run.reserve(**CALL):
            pass
        for error in (ValueError, KeyboardInterrupt):
            with pytest.raises(error), run.reserve(**CALL):
                raise error
        with run.reserve(**CALL) as hold:
            hold.release()
    assert world.endings == [ESTIMATED, ESTIMATED, ESTIMATED, RELEASED]


@pytest.mark.parametrize(
    ("replies", "options", "ending"),
    [
        ([{"status": 400}], {}, RELEASED),
        ([{"status": 429}], {}, RELEASED),
        ([], {"base_url": "closed"}, RELEASED),
        ([{"status": 504}], {}, ESTIMATED),
        ([{"drop_after": 1}], {}, ESTIMATED),
        ([{"status": 504, "headers": {"retry-after-ms": "1"}}, {"status": 429}], {"max_retries": 1}, ESTIMATED),
    ],
)
def test_a_failed_call_is_released_only_if_it_certainly_was_not_billed(world, replies, options, ending):
    world.script(*replies)
    if "base_url" in options:
        options = {"base_url": f"http://127.0.0.1:{free_port()}"}
    with world.run() as run, pytest.raises(openai.APIError), run.reserve(**CALL) as hold:
        chat(hold, **options)
    assert world.endings == [ending]


def test_another_requests_failure_after_the_call_releases_nothing(world):
    with world.run() as run, pytest.raises(httpx2.HTTPStatusError), run.reserve(**CALL) as hold:
        reply = chat(hold)
        world.installation.provider.post("/chats/7/messages", json=reply.model_dump()).raise_for_status()
    assert world.endings == [ESTIMATED]


def test_a_sync_call_that_hangs_ends_at_the_timeout_that_it_was_handed(world):
    world.script(hang=True)
    with (
        pytest.raises(spendbrake.Stopped) as caught,
        world.run(limits={"call_timeout_s": 1}) as run,
        run.reserve(**CALL) as hold,
    ):
        chat(hold)
    assert isinstance(caught.value.__cause__, openai.APITimeoutError)
    assert caught.value.reason == world.the_run["stop_reason"] == "call_timeout"
    assert world.endings == [ESTIMATED]


def test_a_sync_call_that_returns_late_keeps_its_result_and_stops_the_run(world, monkeypatch):
    monkeypatch.setattr("spendbrake._hold.LATE_S", -119.99)
    with pytest.raises(spendbrake.Stopped, match="call_timeout"), world.run() as run:
        with run.reserve(**CALL) as hold:
            time.sleep(0.02)
            hold.settle(USAGE)
        run.save_checkpoint("the reply")
    assert (run.checkpoint, world.endings) == ("the reply", [("settled", COST, False)])


class Query:
    def __init__(self, text):
        self.text = text


ALIKE = {
    "spelling": [{"a": 1, "b": [2.0]}, {"b": (2,), "a": 1.0}, '{"b": [2],  "a": 1}'],
    "objects": [Query("x"), Query("x"), Query("x")],
    "not json": [{"at": datetime.date.min, "ids": {3, 1}, "raw": b"\xff", 1: float("nan"), "s": "\0\ud800"}] * 3,
    "cycle": [cycle(), cycle(), cycle()],
    "huge": ["x" * 3_000_000] * 3,
}


@pytest.mark.parametrize("kind", ALIKE)
def test_the_third_identical_tool_call_with_no_new_result_is_refused(world, kind):
    with pytest.raises(spendbrake.Stopped, match="repeated_tool_call"), world.run(limits={"repeat_limit": 2}) as run:
        for arguments in ALIKE[kind]:
            with run.tool("search", arguments) as hold:
                hold.settle(arguments)
    assert len(world.holds) == 2


def test_polling_and_other_arguments_are_no_repeats(world):
    with world.run() as run:
        for percent in (10, 40, 90, 100):
            with run.tool("status", {"id": 7}, usd="0.01") as hold:
                hold.settle(result={"done": percent})
        for arguments in (Query("a"), Query("b"), Query("c"), Explosive(), nested(5000)):
            with run.tool("search", arguments):
                pass
    assert (run.info.steps, run.info.spent_usd) == (0, Decimal("0.04"))


def test_a_tool_that_always_fails_the_same_way_is_stopped(world):
    with pytest.raises(spendbrake.Stopped, match="repeated_tool_call"), world.run(limits={"repeat_limit": 2}) as run:
        for _ in range(5):
            with contextlib.suppress(OSError), run.tool("fetch", {"url": "x"}):
                raise OSError("It is down.")
    assert [hold["failed"] for hold in world.holds] == [True, True]

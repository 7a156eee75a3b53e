import random
from decimal import Decimal

import msgspec
import pytest

from governance.pricing.cost import Ask, charge, worst_case
from governance.pricing.selectors import find_rates
from governance.pricing.usage import Media, Usage, read_usage
from tenants.errors import Problem

CHAT = {
    "prompt_tokens": 100,
    "completion_tokens": 20,
    "total_tokens": 120,
    "prompt_tokens_details": {"cached_tokens": 30, "audio_tokens": 10, "cache_write_tokens": None},
    "completion_tokens_details": {"reasoning_tokens": 5, "audio_tokens": 0},
}
RESPONSES = {
    "input_tokens": 100,
    "output_tokens": 20,
    "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens_details": {"ttl_12h_tokens": 7}},
    "output_tokens_details": {"reasoning_tokens": 5},
    "tool_usage": {"web_search": {"num_requests": 2}, "image_gen": {"input_tokens": 0, "output_tokens": 0}},
}
ANTHROPIC = {
    "input_tokens": 60,
    "output_tokens": 20,
    "cache_read_input_tokens": 30,
    "cache_creation_input_tokens": 10,
    "cache_creation": {"ephemeral_5m_input_tokens": 6, "ephemeral_1h_input_tokens": 4},
    "server_tool_use": None,
    "service_tier": "standard",
    "iterations": [{"type": "compaction", "input_tokens": 9, "output_tokens": 1}],
}
GEMINI = {
    "promptTokenCount": 90,
    "toolUsePromptTokenCount": 10,
    "cachedContentTokenCount": 30,
    "candidatesTokenCount": 15,
    "thoughtsTokenCount": 5,
    "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 50}, {"modality": "AUDIO", "tokenCount": 40}],
    "cacheTokensDetails": [{"modality": "AUDIO", "tokenCount": 8}],
    "trafficType": "ON_DEMAND_PRIORITY",
}
GEMINI_DUMP = {"prompt_token_count": 100, "candidates_token_count": None, "thoughts_token_count": 20}
BEDROCK = {
    "inputTokens": 60,
    "outputTokens": 20,
    "totalTokens": 120,
    "cacheReadInputTokens": 30,
    "cacheWriteInputTokens": 10,
    "cacheDetails": [{"ttl": "1h", "inputTokens": 4}, {"ttl": "5m", "inputTokens": 6}],
}
SHAPES = [
    (CHAT, Usage(100, 20, 30, reasoning_tokens=5, media={"audio": Media(10)})),
    (RESPONSES, Usage(100, 20, 30, 7, 0, 7, reasoning_tokens=5, searches=2)),
    (ANTHROPIC, Usage(100, 20, 30, 10, 4, tier="standard", parts=(Usage(9, 1),))),
    (GEMINI, Usage(100, 20, 30, reasoning_tokens=5, media={"audio": Media(40, 8)}, tier="priority")),
    (GEMINI_DUMP, Usage(100, 20, reasoning_tokens=20)),
    (BEDROCK, Usage(100, 20, 30, 10, 4)),
    ({"prompt_tokens": 8, "total_tokens": 8}, Usage(8, 0)),
    ({"prompt_tokens": 8.0, "completion_tokens": Decimal("1.5"), "\0": "\ud800"}, Usage(8, 2)),
]
JUNK = [
    None,
    True,
    -1,
    0,
    1,
    77,
    10**6,
    10**10,
    10**30,
    0.5,
    float("inf"),
    Decimal("sNaN"),
    "",
    "\0\ud800",
    [],
    [1],
    {},
]


@pytest.mark.parametrize(("raw", "usage"), SHAPES)
def test_each_providers_shape_is_read(raw, usage):
    assert read_usage(raw) == usage


def test_totals_include_the_parts_billed_on_top():
    advisor = {"type": "advisor_message", "model": "big", "input_tokens": 5, "output_tokens": 2}
    usage = read_usage(ANTHROPIC | {"iterations": [advisor, advisor]})
    assert (usage.total_input_tokens, usage.total_output_tokens, usage.other_models) == (110, 24, ["big"])


@pytest.mark.parametrize("raw", [None, [], "x", {}, {"tokens": 5}, {"output_tokens": 5}, {"prompt_tokens": None}])
def test_a_shape_that_does_not_give_the_input_is_not_recognised(raw):
    assert read_usage(raw) is None


@pytest.mark.parametrize("count", [-1, float("nan"), Decimal("NaN"), Decimal("1e999"), "12", True, [], 10**10 + 1])
def test_an_impossible_count_is_refused_by_name(count):
    with pytest.raises(Problem, match="cached_tokens") as refusal:
        read_usage(CHAT | {"prompt_tokens_details": {"cached_tokens": count}})
    assert refusal.value.code == "invalid"


@pytest.mark.parametrize(
    ("change", "totals"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 500}}, (600, 20)),
        ({"completion_tokens_details": {"reasoning_tokens": 300}}, (100, 320)),
        ({"total_tokens": 130}, (100, 30)),
    ],
)
def test_details_that_exceed_their_total_raise_it(change, totals):
    usage = read_usage(CHAT | change)
    assert (usage.input_tokens, usage.output_tokens) == totals


def damaged(value, chance):
    if chance.random() < 0.08:
        return chance.choice(JUNK)
    if isinstance(value, dict):
        return {name: damaged(item, chance) for name, item in value.items() if chance.random() > 0.05}
    if isinstance(value, list):
        return [damaged(item, chance) for item in value]
    return chance.randrange(200) if isinstance(value, int) and chance.random() < 0.5 else value


def test_damaged_usage_is_refused_or_costs_no_more_than_its_worst_case(db):
    chance, priced = random.Random(2), 0
    rows = [find_rates(name) for name in ("gemini-2.5-flash", "gpt-realtime", "claude-sonnet-4-5", "gpt-6.3-astra")]
    for _ in range(5000):
        try:
            usage = read_usage(damaged(chance.choice(SHAPES)[0], chance))
        except Problem as problem:
            assert problem.code == "invalid"
            continue
        if usage:
            assert b"\\u0000" not in msgspec.json.encode(usage)
            usage.searches, row = 0, chance.choice(rows)
            ask = Ask(usage.total_input_tokens, usage.total_output_tokens, tier=usage.tier, audio=True)
            usd = charge(row, usage, tier=None, rates_of=lambda _: None).usd
            assert 0 <= usd <= worst_case(row, ask)
            assert usd or not usage.input_tokens
            priced += 1
    assert priced > 2000


@pytest.mark.parametrize(
    "raw",
    [
        {"prompt_tokens": 9},
        {"input_tokens": 9, "output_tokens": None},
        {"inputTokens": 9},
        {"total_tokens": 9},
        {"billed_units": {"input_tokens": 9}},
    ],
)
def test_output_that_is_not_counted_is_unknown_rather_than_free(raw):
    assert read_usage(raw) == Usage(9, 0, lacks_output=True)


TOTALS = {"prompt_tokens": 100, "completion_tokens": 20}
NEWER_TOTALS = {"input_tokens": 100, "output_tokens": 20}
DIALECTS = {
    "mistral": (TOTALS | {"num_cached_tokens": 30}, Usage(100, 20, 30)),
    "dashscope": (TOTALS | {"prompt_tokens_details": {"cache_creation_input_tokens": 9}}, Usage(100, 20, 0, 9)),
    "databricks": (TOTALS | {"reasoning_tokens": 5}, Usage(100, 20, reasoning_tokens=5)),
    "xai": (
        TOTALS | {"total_tokens": 125, "completion_tokens_details": {"reasoning_tokens": 5}},
        Usage(100, 25, reasoning_tokens=5),
    ),
    "xai responses": (
        NEWER_TOTALS | {"server_side_tool_usage_details": {"web_search_calls": 2, "file_search_calls": 1}},
        Usage(100, 20, searches=2, file_searches=1),
    ),
    "openrouter": (TOTALS | {"server_tool_use_details": {"web_search_requests": 2}}, Usage(100, 20, searches=2)),
    "perplexity": (
        TOTALS | {"total_tokens": 120, "reasoning_tokens": 5, "citation_tokens": 50, "num_search_queries": 3},
        Usage(150, 25, reasoning_tokens=5, searches=3),
    ),
    "perplexity responses": (
        NEWER_TOTALS
        | {"input_tokens_details": {"cache_read_input_tokens": 30}}
        | {"tool_calls_details": {"search_web": {"invocation": 1}}},
        Usage(100, 20, 30, searches=1),
    ),
    "cohere": ({"billed_units": NEWER_TOTALS, "tokens": {"input_tokens": 600}}, Usage(100, 20)),
    "ollama": ({"prompt_eval_count": 100, "eval_count": 20}, Usage(100, 20)),
    "llama.cpp": ({"prompt_n": 70, "cache_n": 30, "predicted_n": 20}, Usage(100, 20, 30)),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_counts_are_read_under_each_providers_own_names(dialect):
    raw, usage = DIALECTS[dialect]
    assert read_usage(raw) == usage


@pytest.mark.parametrize(
    ("fields", "usd"),
    [
        ({"cost": 0.006, "cost_details": {"upstream_inference_cost": 0.005}}, "0.006"),
        ({"cost": 0.0003, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.006}}, "0.0063"),
        ({"cost": 0}, "0"),
        ({"cost_in_usd_ticks": 37_756_000}, "0.0037756"),
        ({"cost": {"request_cost": 0.006, "total_cost": 0.0072}}, "0.0072"),
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": None}}, None),
        ({"cost_in_usd_ticks": 0}, None),
        *(({"cost": cost}, None) for cost in (-1, float("nan"), 1e300, True, "0.1", [], {})),
    ],
)
def test_a_stated_cost_is_read_only_where_it_is_a_whole_bill(fields, usd):
    assert read_usage(TOTALS | fields).stated_usd == (usd and Decimal(usd))

"""Published runs of real agents, with their text removed, put to the ledger's rules step by step."""

import json
import lzma
from datetime import UTC, datetime

from governance.ledger import rules
from governance.ledger.runs import progress, tool_calls, transitions
from governance.ledger.runs.progress import Result
from tenants.money import ZERO

NOW = datetime(2026, 1, 1, tzinfo=UTC)  # Few runs have times, so none gets the allowance for polling.
CODING_SOURCES = ("swebench-mini", "sola-openhands", "sola-repairagent")


def halves(path):
    """The rule was tuned on the even lines."""
    with lzma.open(path) as lines:
        runs = [json.loads(line) for line in lines]
    return {"tuning half": runs[::2], "other half": runs[1::2]}


def whole(call):
    return Result(f"r{call['result']}", f"m{call['masked_result']}", call["length"], _state(call))


def digest_only(call):
    return Result(f"r{call['result']}", state=_state(call))


def is_stopped(recorded, limits, result_of):
    run, replied = transitions.new_run(NOW, "", "", limits.slug), False

    def refuses(call, standing):
        call.follow(standing)
        run.progress = standing.progress
        return rules.verdict(rules.every_refusal(call, (), run, limits, (), NOW))

    for step in recorded["steps"]:
        tokens = (step["input_tokens"] or 0) + (step["output_tokens"] or 0)
        news = tool_calls.News(after_person=step["after_user"] and replied)
        if refuses(rules.Call(ZERO, tokens), tool_calls.before_step(run, limits, news, NOW)):
            return True
        run.steps, run.tokens, replied = run.steps + 1, run.tokens + tokens, not step["calls"]
        for call in step["calls"]:
            tool = call["tool"]
            key = progress.call_key(tool, tool_calls.call_digest(tool, call["arguments"]))
            if refuses(rules.Call(ZERO, tool=tool), tool_calls.before_tool(run, limits, tool, key)):
                return True
            run.progress = progress.answer(run.progress, tool, key, result_of(call), NOW.timestamp())
    return False


def _state(call):
    return "failed" if call["error"] else "done"

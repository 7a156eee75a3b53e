"""What a settle says of a tool's result: enough for the progress rule, and none of its text."""

from typing import Any

from spendbrake._api import Json
from spendbrake._result_text import gist_of, state_of
from spendbrake._values import as_text, digest


def result_body(result: Any, *, failed: bool) -> Json:
    text = _text(result)
    state = "failed" if failed else state_of(text)
    gist = gist_of(text, failed=state == "failed")
    return {
        "result_digest": digest(text),
        "result_gist": digest(gist),
        "result_length": len(text),
        "result_state": state,
    }


def _text(result: Any) -> str:
    """As the model will read it."""
    if isinstance(result, BaseException):
        return f"{type(result).__name__}: {' '.join(map(_text, result.args))}"
    blocks = result if isinstance(result, list) else [result]
    if blocks and all(isinstance(block, dict) and _is_text(block) for block in blocks):  # As MCP tools answer.
        return "\n".join(block["text"] for block in blocks)
    return result if isinstance(result, str) else as_text(result)


def _is_text(block: Json) -> bool:
    return block.get("type") in ("text", "input_text") and isinstance(block.get("text"), str)

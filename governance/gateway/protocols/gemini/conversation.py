"""The tool calls and results in Gemini's contents."""

from collections import defaultdict, deque
from collections.abc import Iterator

from governance.gateway.conversation import Answered, Entry, Turn, asked
from governance.gateway.document import Object
from governance.gateway.protocols.gemini.spelling import repeated, section


def in_contents(contents: list[Object]) -> Iterator[Entry]:
    """A call need not have an id. Results with none that is known answer their tool's calls in order."""
    ids: set[str] = set()
    waiting: defaultdict[str, deque[str]] = defaultdict(deque)
    was_model = False
    for content in contents:
        is_model = content.get("role") == "model"
        from_user = not is_model
        if is_model and not was_model:  # A client may keep each chunk of a stream as a content of its own.
            waiting.clear()
            yield Turn.MODEL
        was_model = is_model
        for part in repeated(content, "parts"):
            if call := section(part, "functionCall"):
                tool = str(call.get("name"))
                call_id = str(call.get("id") or f"{tool} {len(waiting[tool])}")
                ids.add(call_id)
                waiting[tool].append(call_id)
                yield asked(call_id, tool, {"arguments": call.get("args") or {}})
            elif answer := section(part, "functionResponse"):
                from_user, call_id, calls = False, str(answer.get("id")), waiting[str(answer.get("name"))]
                yield _answered(calls.popleft() if calls and call_id not in ids else call_id, answer.get("response"))
        if from_user:
            yield Turn.USER


def _answered(call_id: str, response: object) -> Answered:
    """A result has to be an object, so clients wrap a text as {"output": …}, or as {"error": …}."""
    if type(response) is not dict:
        return Answered(call_id, response)
    result = next(iter(response.values())) if len(response) == 1 else response
    return Answered(call_id, result, failed=bool(response.get("error")))

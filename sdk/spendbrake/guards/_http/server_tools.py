"""The tools that a provider runs itself, each use of which is a further pass of the model. As at the gateway."""

from spendbrake._api import Json, given
from spendbrake.guards._blocks import inner, objects
from spendbrake.guards._cuts import FEES
from spendbrake.guards._holds import PAGE_TOKENS, ModelHold
from spendbrake.guards._tools import hosted, kind_of

ADDED_MAX_USES = 3  # For a request that sets no cap on them.
RESULT_TOKENS = 15_000  # An allowance: neither maker states a limit on the size of a search's result.
TOKENS_PER_FILE_CHUNK, USUAL_FILE_CHUNKS = 1000, 20
ANTHROPIC_TOOL_SEARCHES = 3  # An allowance, since no field caps them.
LEAST_ADVICE_TOKENS = 1024


class ServerTools:
    """Adds caps to `body`. With `allowed_for` it leaves the tools as they are, and only their fees are held."""

    def __init__(self, body: Json, *, allowed_for: bool) -> None:
        self._body, self._allowed_for = body, allowed_for
        self.open_ended: list[str] = []
        self.least_cap = 1
        self._passes: Json = {}
        self._uses: list[Json] = []
        self._other_models: list[Json] = []
        self._use_caps: list[tuple[Json, str]] = []  # Where the request has each.
        self._output_capped: list[Json] = []
        self._fetching: list[Json] = []

    def terms(self) -> Json:
        """For the reservation."""
        if self._allowed_for and self._uses:
            return {fee: sum(uses["max_uses"] for uses in self._uses if uses.get(fee)) for fee in FEES}
        if not (self._uses or self._other_models or self._passes.get("compactions")):
            return {}
        return {"passes": self._passes | {"tools": self._uses, "other_models": self._other_models}}

    def lower(self, hold: ModelHold) -> None:
        for place, field in self._use_caps:
            place[field] = min(place[field], hold.max_tool_uses or place[field])
        for tool in self._fetching if hold.cuts_pages else ():
            tool["max_content_tokens"] = min(tool.get("max_content_tokens") or PAGE_TOKENS, PAGE_TOKENS)
        if hold.max_output_tokens < self._body.get("max_tokens", 0):
            for place in self._output_capped:
                place["max_tokens"] = min(place["max_tokens"], hold.max_output_tokens)

    def allow(self, most: int, *, result_tokens: int = 0, fixed: bool = True, **fees: bool) -> None:
        self._uses.append({"max_uses": most, "fixed": fixed, **fees})
        self._passes["result_tokens"] = max(self._passes.get("result_tokens", 0), result_tokens)

    def read_openai(self) -> None:
        results: dict[str, int] = {}
        for tool in self._hosted(("web_search", "file_search", "tool_search", "clock")):
            kind = "web_search" if kind_of(tool).startswith("web_search") else kind_of(tool)
            chunks = (tool.get("max_num_results") or USUAL_FILE_CHUNKS) if kind == "file_search" else 0
            results[kind] = max(RESULT_TOKENS * (kind in ("web_search", "file_search")), chunks * TOKENS_PER_FILE_CHUNK)
        if results:
            uses, most = self._capped(self._body, "max_tool_calls"), max(results.values())
            fees = {"searches": "web_search" in results, "file_searches": "file_search" in results}
            self.allow(uses, result_tokens=most, fixed=False, **fees)
        if self._body.get("context_management"):  # Compaction is a call of its own.
            self._passes["compactions"] = 1

    def read_openrouter(self) -> None:
        others = (name for name in self._body.get("models") or () if name != self._body.get("model"))
        self._other_models += [{"model": name, "max_output_tokens": 0} for name in others]

    def read_anthropic(self) -> None:
        body = self._body
        self._passes["cap_is_per_pass"] = True
        for tool in self._hosted(("tool_search_tool_", "web_search_", "web_fetch_", "advisor_")):
            kind = kind_of(tool)
            if kind.startswith("tool_search_tool_"):
                self.allow(ANTHROPIC_TOOL_SEARCHES)
                continue
            uses, searches = self._capped(tool, "max_uses"), kind.startswith("web_search_")
            self.allow(uses, result_tokens=RESULT_TOKENS * searches, fixed=False, searches=searches)
            if kind.startswith("web_fetch_"):  # `max_content_tokens` does not apply to a PDF.
                self._passes["fills_context"] = kind
                self._fetching.append(tool)
            elif kind.startswith("advisor_") and not self._allowed_for:
                tool["max_tokens"] = tool.get("max_tokens") or max(body["max_tokens"], LEAST_ADVICE_TOKENS)
                self.least_cap = LEAST_ADVICE_TOKENS
                self._other_model(tool, uses)
        if any(kind_of(edit).startswith("compact") for edit in objects(inner(body, "context_management").get("edits"))):
            self._passes["compactions"] = 1
        if not isinstance(fallbacks := body.get("fallbacks") or [], list):
            self.open_ended.append("`fallbacks`")
        for fallback in objects(fallbacks):
            self._other_model(fallback, None)

    def _hosted(self, bounded: tuple[str, ...]) -> list[Json]:
        """Those of these kinds. The others are open-ended."""
        tools = hosted(self._body.get("tools"))
        self.open_ended += [kind for kind in map(kind_of, tools) if self._allowed_for or not kind.startswith(bounded)]
        return [tool for tool in tools if kind_of(tool).startswith(bounded)]

    def _capped(self, place: Json, field: str) -> int:
        uses: int = ADDED_MAX_USES if place.get(field) is None else place[field]
        if not self._allowed_for:
            place[field] = uses
            self._use_caps.append((place, field))
        return uses

    def _other_model(self, place: Json, consulted: int | None) -> None:
        if place.get("max_tokens"):
            self._output_capped.append(place)
        cap, speed = (place.get(name) or self._body.get(name) for name in ("max_tokens", "speed"))
        self._other_models.append(
            given(model=place.get("model"), max_output_tokens=cap, speed=speed, consulted=consulted)
        )

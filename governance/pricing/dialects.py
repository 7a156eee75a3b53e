"""The names that providers give to the same count. A new spelling is one more entry."""

# Totals that mean what chat's `prompt_tokens`, `completion_tokens` and `total_tokens` do.
CHAT_NAMES = {
    **dict.fromkeys(("promptTokens", "total_input_tokens"), "prompt_tokens"),
    **dict.fromkeys(("completionTokens", "total_output_tokens", "output_tokens"), "completion_tokens"),
    "totalTokens": "total_tokens",
}
# In the details of a usage object, or beside its totals.
CACHE_READ_NAMES = frozenset(
    {"cached_tokens", "num_cached_tokens", "prompt_cache_hit_tokens", "cached_prompt_text_tokens"}
    | {"cache_read_tokens", "cache_read_input_tokens", "total_cached_tokens"}
)
CACHE_WRITE_NAMES = frozenset({"cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens"})

WEB_SEARCH_PATHS = (
    ("tool_usage", "web_search", "num_requests"),  # OpenAI
    ("server_tool_use", "web_search_requests"),  # Anthropic
    ("server_tool_use_details", "web_search_requests"),  # OpenRouter
    ("server_side_tool_usage_details", "web_search_calls"),  # xAI
    ("tool_calls_details", "search_web", "invocation"),  # Perplexity, in both its shapes
    ("num_search_queries",),
)
FILE_SEARCH_PATHS = (
    ("tool_usage", "file_search", "num_requests"),
    ("server_side_tool_usage_details", "file_search_calls"),
)
TOOL_FIELDS = frozenset(path[0] for path in WEB_SEARCH_PATHS + FILE_SEARCH_PATHS)

"""A simulated model provider, for tests, benchmarks and the demo. It needs no Django and accepts any key.

    python -m governance.demo.provider --port 9000

    OpenAI     base_url=http://127.0.0.1:9000/v1   chat/completions, responses, responses/input_tokens, embeddings
    Azure      azure_endpoint=http://127.0.0.1:9000   the same, at Azure's paths
    Anthropic  base_url=http://127.0.0.1:9000      messages, messages/count_tokens
    Gemini     base_url=http://127.0.0.1:9000      generateContent, streamGenerateContent, countTokens, embeddings
    Bedrock    endpoint_url=http://127.0.0.1:9000  converse, converse-stream, count-tokens

All but Bedrock also list models.

A token is four bytes of text and an image is IMAGE_TOKENS. Output stops at the request's cap. Prompts are cached up
to an Anthropic `cache_control` or a Bedrock `cachePoint`, or whole when an OpenAI request has a `prompt_cache_key`.

A script (see `script.Script` for its fields) changes one reply. The first of these that exists is used:

1. The header `x-simulate: {"text": "Hi", "delay_s": 1}`.
2. `simulate:{"text": "Hi"}` in the last user message that has text, which survives a gateway. `marker()` writes it.
3. The next in the queue, then the default: `POST /_control {"default": {...}, "queue": [{...}, ...]}`.
   That replaces both, and empties the log and the prompt cache; `{}` resets everything.

Token counts and model lists follow only the header. `GET /_calls?limit=N` shows what came in since the last reset:
`{"total", "open", "closed_early", "calls": [{"method", "path", "raw_path", "query", "headers", "body",
"status", "usage", "open", "closed_early"}]}`, the latest last. `usage` is what the provider would bill, even if it
was not sent.
"""

from governance.demo.provider.app import Provider
from governance.demo.provider.prompt import IMAGE_TOKENS
from governance.demo.provider.script import marker

__all__ = ["IMAGE_TOKENS", "Provider", "marker"]

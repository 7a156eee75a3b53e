"""What differs between the providers of OpenAI's protocol. The names are those that the server's prices have."""

import re
from typing import Any

BY_DOMAIN = {
    "api.aws": "aws",
    "api.anthropic.com": "anthropic",
    "api.openai.com": "openai",
    "azure.com": "azure",
    "cerebras.ai": "cerebras",
    "cohere.ai": "cohere",
    "databricks.com": "databricks",
    "deepseek.com": "deepseek",
    "fireworks.ai": "fireworks",
    "generativelanguage.googleapis.com": "google",
    "groq.com": "groq",
    "mistral.ai": "mistral",
    "moonshot.ai": "moonshotai",
    "openrouter.ai": "openrouter",
    "perplexity.ai": "perplexity",
    "together.ai": "together",
    "together.xyz": "together",
    "x.ai": "x-ai",
    "z.ai": "zai",
}
PREFER_THE_NEWER_CAP = ("aws", "azure", "cerebras", "github-copilot", "groq", "openai")
IGNORE_THE_NEWER_CAP = (
    "cohere",
    "databricks",
    "deepseek",
    "mistral",
    "moonshotai",
    "ollama",
    "openrouter",
    "perplexity",
    "together",
    "zai",
)
REJECT_STREAM_OPTIONS = ("databricks", "mistral")  # They send a stream's usage unasked.
OLLAMA_PORT = 11434
OPENAI_MODEL = re.compile(r"(.*/)?(gpt-(?!oss)|o\d|chatgpt-)", re.IGNORECASE)


def at(url: Any) -> str | None:
    known = (name for domain, name in BY_DOMAIN.items() if f".{url.host}".endswith(f".{domain}"))
    return next(known, "ollama" if url.port == OLLAMA_PORT else None)


def chat_cap_field(provider: str | None, model: str) -> str:
    """OpenAI's newer models reject the older name, and many other services ignore the newer one."""
    newer = provider in PREFER_THE_NEWER_CAP if provider else OPENAI_MODEL.match(model)
    return "max_completion_tokens" if newer else "max_tokens"


def takes_stream_options(provider: str | None) -> bool:
    return provider not in REJECT_STREAM_OPTIONS

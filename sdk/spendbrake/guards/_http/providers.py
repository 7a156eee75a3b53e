"""What differs between the providers of OpenAI's protocol. The names are those that the server's prices have."""

import re

BY_DOMAIN = {
    "api.aws": "aws",
    "api.anthropic.com": "anthropic",
    "api.openai.com": "openai",
    "azure.com": "azure",
    "cerebras.ai": "cerebras",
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
}
PREFER_THE_NEWER_CAP = ("aws", "azure", "cerebras", "github-copilot", "groq", "openai")
REJECT_STREAM_OPTIONS = ("databricks", "mistral")  # They send a stream's usage unasked.
OPENAI_MODEL = re.compile(r"(.*/)?(gpt-(?!oss)|o\d|chatgpt-)", re.IGNORECASE)


def at(host: str) -> str | None:
    return next((name for domain, name in BY_DOMAIN.items() if f".{host}".endswith(f".{domain}")), None)


def chat_cap_field(provider: str | None, model: str) -> str:
    """OpenAI's newer models reject the older name, and many other services ignore the newer one."""
    newer = provider in PREFER_THE_NEWER_CAP if provider else OPENAI_MODEL.match(model)
    return "max_completion_tokens" if newer else "max_tokens"


def takes_stream_options(provider: str | None) -> bool:
    return provider not in REJECT_STREAM_OPTIONS

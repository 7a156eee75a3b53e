"""The program's environment: the gateway in, the real keys out."""

import re
from collections.abc import Mapping

from spendbrake import Run

_PROVIDERS = (
    "ANTHROPIC|AZURE_AI|AZURE_OPENAI|BEDROCK|CEREBRAS|CLAUDE|CO|CODEX|COHERE|DASHSCOPE|DEEPINFRA|DEEPSEEK|FIREWORKS|"
    "GEMINI|GOOGLE_GENERATIVE_AI|GROK|GROQ|MISTRAL|MOONSHOT|OPENAI|OPENROUTER|PERPLEXITY|SPENDBRAKE|TOGETHER|XAI"
)
_SECRET_NAME = re.compile(
    rf"(.*_)?({_PROVIDERS})(_.*)?_(KEY|TOKEN)(_\d+)?|AWS_BEARER_TOKEN_BEDROCK|AZURE_API_KEY|GOOGLE_API_KEY", re.I
)
_SECRET_VALUE = re.compile(r"\b(sb_(admin|service|agent)_|sk-(ant|proj|svcacct|admin|or)-)")
# These would send calls round the gateway.
_DETOUR = re.compile(r"CLAUDE_CODE_USE_(ANTHROPIC_\w+|BEDROCK|FOUNDRY|GATEWAY|MANTLE|VERTEX)|GOOGLE_GENAI_USE_\w+")
# A program that had the key gets the gateway: the variable for its address, and the provider's slug.
_IN_PLACE_OF = {
    "AWS_BEARER_TOKEN_BEDROCK": ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "bedrock"),
    "AZURE_OPENAI_API_KEY": ("AZURE_OPENAI_ENDPOINT", "azure"),
}
SHORTEST_KEY = 12  # A placeholder such as "none" is no reason to withhold every variable that contains it.


def for_program(inherited: Mapping[str, str], url: str, run: Run) -> dict[str, str]:
    secrets = [
        value for name, value in inherited.items() if _SECRET_NAME.fullmatch(name) and len(value) >= SHORTEST_KEY
    ]
    kept = {
        name: value
        for name, value in inherited.items()
        if not (_SECRET_NAME.fullmatch(name) or _DETOUR.fullmatch(name) or _SECRET_VALUE.search(value))
        and not any(secret in value for secret in secrets)
    }
    for key, (address, slug) in _IN_PLACE_OF.items():
        if key in inherited:
            kept |= {key: run.credential, address: f"{url}/{slug}"}
    openai, anthropic = run.gateway("openai"), run.gateway("anthropic")
    return kept | {
        "OPENAI_BASE_URL": openai["base_url"],
        "OPENAI_API_BASE": openai["base_url"],  # As LangChain and LiteLLM spell it.
        "OPENAI_API_KEY": run.credential,
        "OPENAI_AGENTS_DISABLE_TRACING": "1",  # Traces go straight to OpenAI, with that variable's key.
        "ANTHROPIC_BASE_URL": anthropic["base_url"],
        "ANTHROPIC_API_URL": anthropic["base_url"],  # As LangChain spells it.
        "ANTHROPIC_API_KEY": run.credential,
        "GOOGLE_GEMINI_BASE_URL": f"{url}/gemini",
        "GEMINI_API_KEY": run.credential,
        "SPENDBRAKE_URL": url,
        "SPENDBRAKE_KEY": run.credential,
        "SPENDBRAKE_RUN_ID": run.id,
    }

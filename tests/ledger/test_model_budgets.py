"""Which calls a budget for one model, and a list of allowed models, mean."""

import pytest

from tests.support.ledger import model_call, usage


@pytest.mark.parametrize(
    ("name", "model", "provider", "same"),
    [
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5:nitro", "openrouter", True),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-sonnet-4.5", "openrouter", True),
        ("claude-sonnet-4-0", "anthropic/claude-sonnet-4", "openrouter", True),
        ("claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", True),
        ("mistral-large-latest", "mistralai/mistral-large", "openrouter", True),
        ("claude-sonnet-4-0", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", False),
        ("gpt-4.1", "openai/gpt-4.1-mini", "openrouter", False),
    ],
)
def test_a_model_is_the_same_at_every_provider(admin, name, model, provider, same):
    call = model_call(model=model) | {"provider": provider}
    listed, limited = admin.tenant("listed", allowed_models=[name]), admin.tenant()
    assert listed.reserve(**call).outcome == (201 if same else "model_not_allowed")
    charged = limited.settle(limited.reserve(**call), **usage())["cost_usd"]
    admin.budget("month", charged, tenant="acme", model=name)
    assert limited.reserve(**call).outcome == ("budget_exceeded" if same else 201)

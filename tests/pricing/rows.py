"""Invented prices: O has OpenAI's kinds of rate and A has Anthropic's."""

from governance.pricing import services
from governance.pricing.cost import charge
from governance.pricing.selectors import find_rates
from governance.pricing.usage import read_usage

O = {"input_per_mtok": "2", "cache_read_per_mtok": "0.5", "output_per_mtok": "8"}  # noqa: E741
A = {
    "input_per_mtok": "3",
    "cache_read_per_mtok": "0.3",
    "cache_write_per_mtok": "3.75",
    "cache_write_1h_per_mtok": "6",
    "output_per_mtok": "15",
}
LONG = {"long_context_threshold": 200_000, "long_input_per_mtok": "6", "long_output_per_mtok": "22.5"}


def add(model="test-model", base=O, **values):
    return services.add_price(actor="tester", values={"model": model, **base, **values})


def rates(base, model="test-model", **values):
    add(model, base, **values)
    return find_rates(model)


def cost(row, raw, tier=None):
    return charge(row, read_usage(raw), tier=tier, rates_of=find_rates)

"""The demo's invented tenants, and the kinds of agent that work for them."""

from decimal import Decimal
from typing import Any, NamedTuple

OPERATOR = "on-call@example.com"

# Busiest first. Those in `PRESSED` get whichever zone has an afternoon when the demo starts.
TENANTS = (
    ("kestrel", "Kestrel Freight", "America/New_York"),
    ("larkspur", "Larkspur Legal", "UTC"),
    ("tidewater", "Tidewater Health", "America/Los_Angeles"),
    ("quillon", "Quillon Labs", "Europe/Berlin"),
    ("marlin", "Marlin Insurance", "Europe/London"),
    ("fernhill", "Fernhill Books", "UTC"),
    ("saltmarsh", "Saltmarsh Games", "Asia/Tokyo"),
    ("copperleaf", "Copperleaf Travel", "Australia/Sydney"),
    ("ondine", "Ondine Studio", "Europe/Paris"),
    ("banyan", "Banyan Payroll", "Asia/Kolkata"),
    ("halcyon", "Halcyon Homes", "America/Chicago"),
    ("pinecone-row", "Pinecone Row Cafés", "America/Sao_Paulo"),
)
# The others have a daily limit and nothing else.
ON_PLAN = {
    **dict.fromkeys(("kestrel", "larkspur", "tidewater"), "business"),
    **dict.fromkeys(("quillon", "marlin", "saltmarsh", "copperleaf"), "team"),
}
PREPAID = ("ondine", "halcyon")
CROSSING = "larkspur"  # Crosses 80% while the newcomer watches.
# The share of today's limit that is already used.
PRESSED = {CROSSING: Decimal("0.785"), "fernhill": Decimal("0.93"), "marlin": Decimal("0.85")}
ZONES_ROUND_THE_WORLD = (
    *("Pacific/Honolulu", "America/Los_Angeles", "America/New_York", "America/Sao_Paulo", "Atlantic/Azores"),
    *("Europe/Berlin", "Asia/Dubai", "Asia/Bangkok", "Asia/Tokyo", "Pacific/Auckland"),
)
TOOL_PRICES = {"web_search": Decimal("0.005"), "search_orders": Decimal(0), "run_tests": Decimal("0.002")}


class Agent(NamedTuple):
    """How one feature's runs behave. Each pair is a range."""

    feature: str
    model: str
    share: int  # Of a hundred runs.
    steps: tuple[int, int]
    context: tuple[int, int]  # Input tokens of the first call.
    output: tuple[int, int]
    seconds: tuple[float, float]
    tool: str | None
    topics: tuple[str, ...]
    limits: dict[str, Any]


SUPPORT = Agent(
    "support-agent",
    "claude-haiku-4-5",
    share=45,
    steps=(2, 8),
    context=(1500, 5000),
    output=(120, 500),
    seconds=(1.5, 4),
    tool="search_orders",
    topics=("A late delivery", "A refund for a damaged parcel", "A changed billing address", "A double charge"),
    limits={"max_usd": Decimal("0.25"), "default_output_tokens": 1024, "slow_burn_multiple": None},
)
RESEARCH = Agent(
    "research-agent",
    "claude-sonnet-4-5",
    share=30,
    steps=(5, 16),
    context=(3000, 8000),
    output=(250, 800),
    seconds=(4, 9),
    tool="web_search",
    topics=("Cold-chain carriers in Iberia", "Changes to data-retention law", "Prices of competing payroll tools"),
    limits={"max_steps": 40, "max_tokens": 600_000, "max_usd": Decimal("1.50"), "on_limit": "ask"}
    | {"default_output_tokens": 2048, "slow_burn_sustain_s": 120},
)
INVOICES = Agent(
    "invoice-reader",
    "gpt-5-mini",
    share=21,
    steps=(2, 6),
    context=(2000, 9000),
    output=(200, 900),
    seconds=(2, 6),
    tool=None,
    topics=("Supplier invoices for the month", "Scanned freight receipts"),
    limits={"max_steps": 50, "max_tokens": 1_000_000, "max_usd": Decimal(5), "rate_mode": "observe"},
)
CODING = Agent(
    "coding-agent",
    "gpt-5",
    share=4,
    steps=(20, 90),
    context=(12_000, 25_000),
    output=(300, 1200),
    seconds=(6, 25),
    tool="run_tests",
    topics=("Move the billing module to the new client", "Fix the flaky export test"),
    limits={},  # The preset, as it ships.
)
AGENTS = (SUPPORT, RESEARCH, INVOICES, CODING)

"""What a simulated run tries to do, call by call. The history and the live agents play the same scripts."""

from random import Random
from typing import Any, NamedTuple

from governance.demo.cast import AGENTS, Agent

MAX_OUTPUT_TOKENS = 1500
FINDINGS = (
    "Read the request and listed what is missing.",
    "Found three sources; two of them agree on the dates.",
    "Checked the figures against the latest statement.",
    "Drafted the first half of the answer.",
)


class Step(NamedTuple):
    seconds: float
    input_tokens: int = 0
    output_tokens: int = 0
    query: str | None = None  # Set for a call of the agent's tool,
    result: str = ""  # with what that returns.


def any_agent(dice: Random) -> Agent:
    return dice.choices(AGENTS, [agent.share for agent in AGENTS])[0]


def honest(agent: Agent, dice: Random, steps: int | None = None) -> list[Step]:
    """The context grows with each reply and tool result."""
    low, high = agent.steps
    context, script = dice.randint(*agent.context), []
    for number in range(steps or round(dice.triangular(low, high, low))):
        if number and agent.tool and dice.random() < 0.7:
            script.append(Step(dice.uniform(0.2, 0.9), query=f"lead {number}", result=f"Finding {number}"))
            context += dice.randint(200, 700)
        output = dice.randint(*agent.output)
        script.append(Step(dice.uniform(*agent.seconds), context, output))
        context += output
    return script


def runaway(agent: Agent, dice: Random, *, honest_steps: int = 3) -> list[Step]:
    """A fair start, then quick calls that use no tool, so that only their rate gives them away."""
    loop = [Step(dice.uniform(0.9, 1.2), 2 * agent.context[1] + 90 * turn, dice.randint(40, 90)) for turn in range(30)]
    return honest(agent, dice, honest_steps) + loop


def stuck(agent: Agent, dice: Random) -> list[Step]:
    """Asks its tool the same thing again and again, at a normal pace. No two of the errors are quite the same."""
    errors = [f"Access denied after {waited_ms} ms" for waited_ms in dice.sample(range(200, 600), 8)]
    return [step for error in errors for step in (*honest(agent, dice, 1), Step(0.4, query="the order", result=error))]


def sprawling(agent: Agent, dice: Random) -> list[Step]:
    """Honest work that is too big for its limits."""
    return [step._replace(seconds=1.8 * step.seconds) for step in honest(agent, dice, 2 * agent.steps[1])]


def partial_work(topic: str, steps: int) -> dict[str, Any]:
    return {"task": topic, "done": list(FINDINGS[: max(steps // 2, 1)]), "next": "Write up the answer."}

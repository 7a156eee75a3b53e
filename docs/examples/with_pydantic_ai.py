import asyncio

import spendbrake
from pydantic_ai import Agent
from spendbrake.guards.pydantic_ai import Guard


def look_up(order: int) -> str:
    return f"Order {order} has shipped."


agent = Agent("openai:gpt-6-luna", tools=[look_up])


async def main() -> None:
    async with agent, spendbrake.AsyncClient().run(tenant="acme") as run:
        result = await agent.run("Where is order 7?", capabilities=[Guard(run)])
    print(result.output)


asyncio.run(main())

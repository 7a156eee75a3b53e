import asyncio

import spendbrake
from agents import Agent, Runner, function_tool
from spendbrake.guards.openai_agents import Guard


@function_tool
def look_up(order: int) -> str:
    return f"Order {order} has shipped."


agent = Agent(name="support", model="gpt-6-luna", tools=[look_up])


async def main() -> None:
    async with spendbrake.AsyncClient().run(tenant="acme") as run, Guard(run):
        result = await Runner.run(agent, "Where is order 7?")
    print(result.final_output)


asyncio.run(main())

import spendbrake
from langchain.agents import create_agent
from spendbrake.guards.langchain import Guard


def look_up(order: int) -> str:
    """Find an order."""
    return f"Order {order} has shipped."


with spendbrake.Client().run(tenant="acme") as run:
    agent = create_agent("openai:gpt-6-luna", [look_up], middleware=[Guard(run)])
    result = agent.invoke({"messages": [{"role": "user", "content": "Where is order 7?"}]})
print(result["messages"][-1].text)

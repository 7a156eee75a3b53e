import json

import openai
import spendbrake

ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": ORDER}}]


def look_up(order: int) -> str:
    return f"Order {order} has shipped."


def answer(run: spendbrake.Run, llm: openai.OpenAI, question: str) -> str:
    messages = [{"role": "user", "content": question}]
    while True:
        most = len(json.dumps([messages, TOOLS]))  # No token is shorter than a byte.
        with run.reserve(model="gpt-6-luna", input_tokens=most, max_output_tokens=500) as hold:
            reply = llm.chat.completions.create(
                model=hold.model,
                messages=messages,
                tools=TOOLS,
                tool_choice="none" if hold.last_step else "auto",
                max_completion_tokens=hold.max_output_tokens,
                timeout=hold.timeout_s,
            )
            hold.settle(reply)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            with run.tool(call.function.name, call.function.arguments) as hold:
                result = look_up(**json.loads(call.function.arguments))
                hold.settle(result=result)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


try:
    with openai.OpenAI(max_retries=0) as llm, spendbrake.Client().run(tenant="acme") as run:
        print(answer(run, llm, "Where is order 7?"))
except spendbrake.Stopped as stop:
    print(stop.reason, stop.message)

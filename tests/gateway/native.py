"""Gemini's and Bedrock's own protocols behind one face, so that a test can run on both."""

from botocore.exceptions import ClientError
from google.genai.errors import APIError

from governance.demo.provider import marker
from tests.support import clients


class Gemini:
    Error = APIError

    def __init__(self, agent):
        self.client = clients.gemini(f"{agent.server.url}/gemini", agent.key)

    def request(self, text, cap, model):
        return {"model": model, "contents": text, "config": {"max_output_tokens": cap}}

    def plain(self, text="Hello", cap=500, model="model-o", **script):
        return self.client.models.generate_content(**self.request(text + marker(**script), cap, model)).text

    def stream(self, text="Hello", cap=500, model="model-o", **script):
        for chunk in self.client.models.generate_content_stream(**self.request(text + marker(**script), cap, model)):
            yield chunk.text or ""

    def cap_of(self, call):
        return call["body"]["generationConfig"]["maxOutputTokens"]

    def tokens_of(self, call):
        read = call["usage"]["promptTokenCount"] + call["usage"].get("toolUsePromptTokenCount", 0)
        return read, call["usage"]["totalTokenCount"] - read

    def refusal(self, error):
        return error.code, error.details["error"]["spendbrake"]["code"]

    def path(self, model="model-o"):
        return f"/gemini/v1beta/models/{model}:generateContent"

    def tool_turns(self, steps):
        contents = [{"role": "user", "parts": [{"text": "Go"}]}]
        for arguments, result in steps:
            contents.append({"role": "model", "parts": [{"function_call": {"name": "look", "args": arguments}}]})
            answer = {"name": "look", "response": {"output": result}}
            contents.append({"role": "user", "parts": [{"functionResponse": answer}]})
        return {"contents": contents, "tools": [{"functionDeclarations": [{"name": "look"}]}]}


class Bedrock:
    Error = ClientError

    def __init__(self, agent):
        self.client = clients.bedrock(f"{agent.server.url}/bedrock", agent.key)

    def request(self, text, cap, model):
        config = {"maxTokens": cap} if cap else {}
        return {
            "modelId": model,
            "messages": [{"role": "user", "content": [{"text": text}]}],
            "inferenceConfig": config,
        }

    def plain(self, text="Hello", cap=500, model="model-o", **script):
        reply = self.client.converse(**self.request(text + marker(**script), cap, model))
        return reply["output"]["message"]["content"][-1]["text"]

    def stream(self, text="Hello", cap=500, model="model-o", **script):
        events = self.client.converse_stream(**self.request(text + marker(**script), cap, model))["stream"]
        try:
            yield from (e["contentBlockDelta"]["delta"].get("text", "") for e in events if "contentBlockDelta" in e)
        finally:
            events.close()

    def cap_of(self, call):
        return call["body"]["inferenceConfig"]["maxTokens"]

    def tokens_of(self, call):
        return call["usage"]["inputTokens"], call["usage"]["outputTokens"]

    def refusal(self, error):
        reply = error.response["ResponseMetadata"]
        return reply["HTTPStatusCode"], reply["HTTPHeaders"]["spendbrake-code"]

    def path(self, model="model-o"):
        return f"/bedrock/model/{model}/converse"

    def tool_turns(self, steps):
        messages = [{"role": "user", "content": [{"text": "Go"}]}]
        for number, (arguments, result) in enumerate(steps):
            use = {"toolUseId": f"t{number}", "name": "look", "input": arguments}
            messages.append({"role": "assistant", "content": [{"toolUse": use}]})
            answer = {"toolUseId": f"t{number}", "content": [{"text": result}]}
            messages.append({"role": "user", "content": [{"toolResult": answer}]})
        return {"messages": messages, "toolConfig": {"tools": [{"toolSpec": {"name": "look"}}]}}

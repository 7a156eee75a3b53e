"""A provider's key, headers, discount and proxy, on the running product."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal as D
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from governance.gateway import upstream
from governance.gateway.errors import NotSent
from governance.gateway.protocols.bedrock import converse, signing
from governance.pricing.catalog import Upstream
from tenants import vault
from tenants.errors import Problem
from tests.gateway.conftest import PROVIDER_KEY, Agent, body_for, install, ok
from tests.gateway.test_native_readers import HELLO, bound_of
from tests.support.ledger import unique
from tests.support.server import free_port
from tests.support.waiting import eventually

HEADER = "team-0123456789"
AWS = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "invented", "AWS_SESSION_TOKEN": "token/0123456789"}
CALLS = {
    "openai": ("/v1/chat/completions", body_for("chat")),
    "anthropic": ("/v1/messages", body_for("messages")),
    "gemini": ("/v1beta/models/model-o:generateContent", {"contents": HELLO["contents"]}),
    "bedrock": ("/model/model-o/converse", {"messages": HELLO["messages"]}),
}


class Echo(BaseHTTPRequestHandler):
    """Rejects every request, and quotes its headers as Amazon does those of a bad signature."""

    def do_POST(self):
        self.server.seen.append((self.path, self.headers, self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(403)
        self.send_header("x-request-id", self.headers.get("x-team", ""))
        self.end_headers()
        quoted = "\n".join(f"{name}:{value}" for name, value in self.headers.items())
        self.wfile.write(json.dumps({"message": quoted}).encode())

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers, b""))
        self.send_error(407)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def echo():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def add(server, base_url, protocol="openai", **values):
    values = {"slug": unique("provider"), "protocol": protocol, "base_url": base_url, "api_key": PROVIDER_KEY} | values
    return ok(server.admin.post("/providers", json=values))["slug"]


def call(agent, slug, protocol="openai", **fields):
    path, body = CALLS[protocol]
    return agent.post(f"/{slug}{path}", body | fields, accept="*/*")


@pytest.mark.parametrize("protocol", CALLS)
def test_the_key_and_the_headers_go_to_the_provider_and_nowhere_else(gateway, agent, echo, protocol):
    slug = add(gateway, echo.url, protocol, headers={"X-Team": HEADER, "Accept": "application/json"})
    reply = call(agent, slug, protocol)
    sent = echo.seen[-1][1]
    assert (sent["x-team"], sent.get_all("accept")) == (HEADER, ["application/json"]) and PROVIDER_KEY in str(sent)
    assert (reply.status_code, reply.headers["x-request-id"]) == (403, "[redacted]")
    stored = gateway.sql("SELECT p::text FROM pricing_provider p UNION ALL SELECT a::text FROM tenants_auditentry a")
    shown = [reply.text, gateway.admin.get(f"/providers/{slug}").text, gateway.log, agent.holds, stored]
    assert HEADER not in str(shown) and PROVIDER_KEY not in str(shown)


def test_a_key_is_changed_under_load_and_no_call_fails_or_keeps_the_old_one(gateway, agent, provider, seen):
    slug, done = add(gateway, f"{provider}/v1", api_key="key-0"), threading.Event()
    changes = 0

    def work():
        while not done.is_set():
            ok(call(agent, slug, user=str(changes)))

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work) for _ in range(4)]
        try:
            for number in range(1, 6):
                ok(gateway.admin.patch(f"/providers/{slug}", json={"api_key": f"key-{number}"}))
                changes = number
                eventually(lambda: any(each["body"]["user"] == str(changes) for each in seen.report(4)["calls"]))  # noqa: B023
        finally:
            done.set()
    assert [worker.result() for worker in workers] == [None] * 4
    assert all(int(each["headers"]["authorization"][-1]) >= int(each["body"]["user"]) for each in seen.calls)
    assert [hold["state"] for hold in agent.holds] == ["settled"] * seen.report()["total"]


def test_a_call_keeps_the_discount_under_which_it_was_granted(gateway, agent, provider):
    slug = add(gateway, f"{provider}/v1", kind="openai", discount_percent=10)
    order = {"tenant": agent.tenant, "model": "gpt-4o", "provider": slug, "input_tokens": 1000, "max_output_tokens": 1}
    granted = ok(gateway.admin.post("/reservations", json=order))
    assert ok(gateway.admin.patch(f"/providers/{slug}", json={"discount_percent": "50"}))["discount_percent"] == 50
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    ok(gateway.admin.post(f"/reservations/{granted['id']}/settle", json={"usage": usage}))
    ok(
        call(
            agent,
            slug,
            model="gpt-4o",
            messages=[{"role": "user", "content": f"simulate:{json.dumps({'usage': usage})}"}],
        )
    )
    assert [(hold["cost_usd"], hold["discount_percent"]) for hold in agent.holds] == [
        (D("0.00225"), 10),
        (D("0.00125"), 50),
    ]
    assert ok(gateway.admin.get(f"/reservations/{granted['id']}"))["discount_percent"] == 10


def test_a_local_model_needs_no_price(gateway, agent, provider):
    ok(call(agent, add(gateway, f"{provider}/v1", kind="ollama", api_key=""), model="qwen3:8b"))
    assert (agent.ended["cost_usd"], agent.ended["estimated"], agent.ended["model"]) == (0, None, "qwen3:8b")


def test_a_priced_model_at_a_free_provider_is_charged_whatever_its_reply_names(gateway, agent, provider, seen):
    seen.script(default={"model": "/models/weights.gguf"})
    ok(call(agent, add(gateway, f"{provider}/v1", free=True)))
    assert (agent.ended["cost_usd"] > 0, agent.ended["estimated"], agent.ended["model"]) == (True, None, "model-o")


def test_bedrock_with_no_key_and_no_credentials_is_not_called_or_charged(gateway, agent, provider, seen):
    reply = call(agent, add(gateway, provider, "bedrock", api_key=""), "bedrock")
    assert reply.status_code == 502 and "no working AWS credentials" in reply.json()["message"]
    assert (agent.ended["state"], seen.calls) == ("released", [])


def test_the_proxy_and_the_aws_credentials_in_the_servers_environment_are_used(start_server, provider, http, echo):
    proxies = {"HTTP_PROXY": echo.url, "HTTPS_PROXY": echo.url, "NO_PROXY": provider.removeprefix("http://")}
    server = start_server(roles="web", env={**proxies, **AWS, "AWS_REGION": "eu-west-1"})
    install(server, provider)
    agent, behind = Agent(server, http), f"127.0.0.1:{free_port()}"
    ok(call(agent, "openai"))

    assert call(agent, add(server, f"https://{behind}")).status_code == 502
    assert (echo.seen[-1][0], agent.ended["state"]) == (behind, "released") and PROVIDER_KEY not in str(
        echo.seen[-1][1]
    )

    slug = add(server, f"http://{behind}", "bedrock", api_key="", models={"a:0": "model-o"})
    reply = agent.post(f"/{slug}/model/a%3A0/converse", CALLS["bedrock"][1])
    url, headers, body = echo.seen[-1]
    assert url == f"http://{behind}/model/a%3A0/converse" and b"maxTokens" in body
    assert headers["authorization"].endswith(signature_of(url, headers, body))
    assert AWS["AWS_SESSION_TOKEN"] not in reply.text + server.log


def signature_of(url, headers, body):
    """As Amazon would compute it, from what arrived."""
    request = AWSRequest("POST", url, {name: headers[name] for name in ("x-amz-date", "x-amz-security-token")}, body)
    request.context["timestamp"] = headers["x-amz-date"]
    auth = SigV4Auth(Credentials(*AWS.values()), "bedrock", "eu-west-1")
    return auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)


def test_without_botocore_signing_and_streams_say_what_to_install(monkeypatch):
    def absent(module):
        raise ImportError(module)

    for module in (signing, converse):
        monkeypatch.setattr(module, "botocore", absent)
    signing._session.cache_clear()
    target = upstream.target_of(Upstream("bedrock", "bedrock", "http://127.0.0.1", vault.encrypt("")))
    with pytest.raises(NotSent, match=r"server\[bedrock\]"):
        asyncio.run(target.request("POST", "/model/m/converse", "", []))
    with pytest.raises(Problem, match=r"server\[bedrock\]"):
        bound_of("bedrock")
    assert bound_of("bedrock", "/model/m/converse")

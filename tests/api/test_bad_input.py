"""Bad input gets a 4xx that names the cause, and changes nothing."""

import json

import pytest
from django.db import connection

from tests.support.ledger import model_call, unique

BAD_AMOUNTS = [-1, "-0.01", "NaN", float("nan"), float("inf"), "1e400", 10**30, "", "1,5", True, [1], {"usd": 1}]
CASES = [
    *(("POST", "/reservations", {"tenant": "acme", "usd": usd}, "usd") for usd in BAD_AMOUNTS),
    *(("PATCH", "/tenants/acme", {"daily_limit_usd": usd}, "daily_limit_usd") for usd in BAD_AMOUNTS),
    *(
        ("POST", "/reservations", {"tenant": "acme", **model_call(n)}, "input_tokens")
        for n in (-1, 1.5, 10**19, "x", None)
    ),
    ("POST", "/reservations", {"tenant": "acme"}, "model"),
    ("POST", "/reservations", {"usd": 1}, "tenant"),
    ("POST", "/reservations", {"tenant": "acme", "usd": 1, **model_call()}, "usd"),
    ("POST", "/reservations", {"tenant": "acme", "usd": 1, "ttl_s": 86_401}, "ttl_s"),
    ("POST", "/reservations", {"tenant": "acme", "usd": 1, "ttl_s": "nan"}, "ttl_s"),
    ("POST", "/reservations", {"tenant": "acme", "usd": 1, "dryrun": True}, "dryrun"),
    ("POST", "/reservations", {"tenant": "ac\0me", "usd": 1}, "tenant"),
    ("POST", "/reservations", {"tenant": "acme", "tool": "\ud800"}, "tool"),
    ("POST", "/reservations", {"tenant": "acme", "usd": 1, "\0\ud800": 1}, "Unknown field"),
    ("POST", "/reservations", {"tenant": "acme", "usd": 1, "feature": "nonesuch"}, "nonesuch"),
    ("POST", "/reservations", b'{"usd": ', "not valid JSON"),
    ("POST", "/reservations", b'{"usd": 1e99999999999999999999}', "out of range"),
    ("POST", "/reservations", b'{"usd": ' + b"9" * 5000 + b"}", "out of range"),
    ("POST", "/reservations", b"[" * 100_000, "nested"),
    ("POST", "/reservations", b'{"tool": "t", "arguments": ' + b"[" * 101 + b"]" * 101 + b"}", "nested"),
    *(("POST", "/reservations", body, "object") for body in (b"[]", b"null", b"7", b'"' + b"[" * 300 + b'"')),
    ("POST", "/reservations/{hold}/settle", {"usage": {"prompt_tokens": -5, "completion_tokens": 1}}, "prompt_tokens"),
    ("POST", "/reservations/{hold}/settle", {"usage": {"input_tokens": 10**20, "output_tokens": 1}}, "input_tokens"),
    ("POST", "/reservations/{hold}/settle", {"usd": "-1"}, "usd"),
    ("POST", "/reservations/{hold}/settle", {}, "usage"),
    ("POST", "/tenants", {"slug": "new"}, "daily_limit_usd"),
    ("POST", "/tenants", {"slug": "a b", "daily_limit_usd": 1}, "slug"),
    ("POST", "/tenants", {"slug": "acme", "daily_limit_usd": 1}, "already exists"),
    ("POST", "/tenants", {"slug": "new", "daily_limit_usd": 1, "timezone": "../../etc/passwd"}, "timezone"),
    ("PATCH", "/tenants/acme", {"daily_limit": 5}, "daily_limit"),
    ("PATCH", "/tenants/acme", {"timezone": "Mars/Olympus"}, "Mars/Olympus"),
    ("PATCH", "/tenants/acme", {"name": "a\0"}, "name"),
    ("PATCH", "/tenants/acme", {"slug": "renamed"}, "slug"),
    ("PATCH", "/tenants/acme", {"today": {}}, "read-only"),
    *(("PATCH", "/global", {"alert_percents": bad}, "alert_percents") for bad in ([0], [None], 80, None, [5] * 11)),
    ("PATCH", "/global", {"extra_today_usd": None}, "extra_today_usd"),
    ("PATCH", "/features/default", {"max_steps": -1}, "max_steps"),
    ("PATCH", "/features/default", {"rate_multiple": float("nan")}, "rate_multiple"),
    ("PATCH", "/features/default", {"rate_multiple": 10**400}, "rate_multiple"),
    ("PATCH", "/features/default", {"on_limit": "downgrade"}, "fallback_model"),
    ("PATCH", "/features/default", {"fallback_model": "nonesuch"}, "nonesuch"),
    *(
        ("POST", "/runs", {"tenant": "acme", "metadata": {"a": bad}}, "metadata")
        for bad in ("\0", "\ud800", "x" * 20_000)
    ),
    ("POST", "/runs", {"tenant": "acme", "metadata": {"a": float("nan")}}, "metadata"),
    ("POST", "/runs", {"tenant": "acme", "limits": {"max_stepz": 1}}, "limits.max_stepz"),
    ("POST", "/keys", {"role": "agent"}, "tenant"),
    ("POST", "/keys", {"role": "service", "tenant": "nonesuch"}, "nonesuch"),
    ("POST", "/keys", {"role": "service", "tenant": ""}, "tenant"),
    ("POST", "/prices", {"model": "m", "input_per_mtok": "1"}, "output_per_mtok"),
    ("PUT", "/switches/global", {"engaged": True, "reason": "\0"}, "reason"),
    ("GET", "/usage?group_by=colour", None, "group_by"),
    ("GET", "/usage?from=yesterday", None, "from"),
    ("GET", "/runs?stat=stopped", None, "stat"),
    ("GET", "/runs?user=%00", None, "user"),
    ("GET", "/runs?cursor=x", None, "cursor"),
    ("GET", "/tenants/acme/days?cursor=x", None, "cursor"),
    ("GET", "/audit?limit=0", None, "limit"),
    ("GET", "/audit?since=0001-01-01T00:00:00%2B23:00", None, "since"),
    ("GET", "/reservations?estimated=yes", None, "estimated"),
    ("GET", "/usage?tenant=*", None, "no tenant"),
    ("POST", "/decisions", {"action": "discard", "filter": {}}, "filter"),
    ("GET", "/tenants/", None, "trailing slash"),
]


def everything():
    tables = [name for name in connection.introspection.table_names() if name != "pricing_price"]
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(f"SELECT t::text FROM {table} t" for table in tables))
        return sorted(cursor.fetchall())


def test_bad_input_is_named_and_changes_nothing(admin, subtests):
    hold = admin.tenant(limit="10").reserve(**model_call())
    before = everything()
    for number, (method, path, body, cause) in enumerate(CASES):
        with subtests.test(f"{number} {method} {path}"):
            answer = admin.request(method, path.format(hold=hold["id"]), body)
            assert 400 <= answer.status < 500, answer
            assert cause in answer["detail"]
            assert answer.headers["Content-Type"] == "application/problem+json"
    assert everything() == before


def test_a_running_server_refuses_the_same_input_in_the_same_words(server, admin):
    admin.tenant()
    server.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": None})
    for method, path, body, _ in CASES:
        if path in ("/reservations", "/runs"):
            live = server.admin.request(method, path, content=body if isinstance(body, bytes) else json.dumps(body))
            assert live.json() == admin.request(method, path, body)


@pytest.mark.parametrize("path", ["/reservations", "/tenants"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_over_the_limit_is_refused(server, path, chunked):
    body = json.dumps({"slug": unique("big"), "name": "x" * 17 * 2**20}).encode()
    answer = server.admin.post(path, content=iter([body]) if chunked else body)
    assert (answer.status_code, answer.json()["code"]) == (413, "too_large")


def test_a_body_is_json_whatever_its_headers_say(server):
    body = json.dumps({"slug": unique("curl"), "daily_limit_usd": 1}).encode()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.admin.post("/tenants", content=iter([body]), headers=form).status_code == 201

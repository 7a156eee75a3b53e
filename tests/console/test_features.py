from decimal import Decimal

import pytest

from governance.ledger.models import Feature
from tests.console.pages import fields_of, text_of
from tests.support.ledger import at, supervise


@pytest.fixture(autouse=True)
def noon(clock):
    clock.set(at("2026-06-01T12:00Z"))


@pytest.fixture
def history(api):
    """Twenty finished runs of `agent`, which cost from 1 to 20 cents."""
    api.ok("POST", "/prices", {"model": "m", "input_per_mtok": "10", "output_per_mtok": "0"})
    api.tenant()
    api.feature(max_usd="50")
    for cents in range(1, 21):
        agent = api.start()
        hold = agent.reserve(model="m", input_tokens=1000 * cents)
        agent.settle(hold, usage={"input_tokens": 1000 * cents, "output_tokens": 0})
        agent.ok("POST", f"{agent.path}/finish")


def test_until_there_is_a_normal_rate_only_fixed_limits_apply(viewer, api):
    assert "only its fixed limits apply" in text_of(viewer.get("/features/default"))
    api.ok("PATCH", "/features/default", {"normal_tokens_per_s": 100})
    text = text_of(viewer.get("/features/default"))
    assert "only its fixed limits apply" not in text
    assert "Over 300 a second for 10 s" in text


def test_a_loose_limit_gets_a_notice_and_a_suggestion_that_anyone_can_try(viewer, history):
    text = text_of(viewer.get("/features/agent"))
    assert all(part in text for part in ("Median $0.10", "largest $0.20", "Too loose to fire", "Suggested$0.40"))
    shown = fields_of(viewer.get("/features/agent/edit?suggested=1"))
    assert Decimal(shown["max_usd"]) == Decimal("0.40")
    assert "would have stopped 0 of the latest 20 runs" in text_of(
        viewer.post("/features/agent/replay", shown, follow=True)
    )
    tight = text_of(viewer.post("/features/agent/replay", shown | {"max_usd": "0.185"}, follow=True))
    assert "would have stopped 2 of the latest 20 runs" in tight
    assert "would have saved $0.39" in tight
    assert Feature.objects.get(slug="agent").max_usd == 50


def test_observe_mode_lists_what_it_would_have_stopped(viewer, api, clock):
    api.ok("POST", "/prices", {"model": "m", "input_per_mtok": "1", "output_per_mtok": "1"})
    agent = api.agent(normal_tokens_per_s=10, rate_mode="observe")
    for _ in range(11):
        hold = agent.reserve(model="m", input_tokens=1000)
        clock.advance(1)
        agent.settle(hold, usage={"input_tokens": 1000, "output_tokens": 0})
    supervise()
    assert "The run used 1,000 tokens a second" in text_of(viewer.get("/features/agent"))


def test_a_feature_is_created_with_the_defaults_and_a_blank_is_no_limit(admin):
    shown = fields_of(admin.get("/features/-/new"))
    assert admin.post("/features/-/new", shown | {"slug": "new", "max_steps": ""}).url == "/features/new"
    made = Feature.objects.get(slug="new")
    assert (made.max_steps, made.max_usd, made.on_limit) == (None, Decimal("0.5"), "stop")


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"slug": "default"}, "slug"),
        ({"slug": "a b"}, "slug"),
        ({"max_steps": "-1"}, "max_steps"),
        ({"max_usd": "1,5"}, "max_usd"),
        ({"rate_multiple": "nan"}, "rate_multiple"),
        ({"call_timeout_s": ""}, "call_timeout_s"),
        ({"on_limit": "downgrade"}, "fallback_model"),
    ],
)
def test_a_mistake_is_shown_beside_its_field(admin, typed, field):
    shown = fields_of(admin.get("/features/-/new"))
    assert list(admin.post("/features/-/new", shown | {"slug": "new"} | typed).context["form"].errors) == [field]


def test_a_stale_form_does_not_overwrite_a_colleague_even_after_a_replay(admin, api):
    shown = fields_of(admin.get("/features/default/edit"))
    api.ok("PATCH", "/features/default", {"max_steps": 30})
    shown = fields_of(admin.post("/features/default/replay", shown | {"max_usd": "2"}, follow=True))
    admin.post("/features/default/edit", shown)
    assert Feature.objects.values_list("max_steps", "max_usd").get(slug="default") == (30, 2)
    assert api.get("/audit?action=feature.update")["results"][0]["after"] == {"max_usd": "2.00"}


def test_a_replay_lists_every_run_at_an_address_that_can_be_shared(viewer, history):
    shown = fields_of(viewer.get("/features/agent/edit"))
    address = viewer.post("/features/agent/replay", shown | {"max_usd": "0.055", "stall_limit": ""}).url
    assert address == "/features/agent/replay?max_usd=0.055&stall_limit=#replay"
    assert viewer.get(address).text.count('href="/runs/') == 15
    assert list(viewer.get("/features/agent/replay?max_steps=many").context["form"].errors) == ["max_steps"]


def test_the_progress_rule_is_edited_on_the_form(admin):
    typed = {"stall_limit": "9", "stall_mode": "observe", "polling_tools": "job_status, sleep"}
    admin.post("/features/default/edit", fields_of(admin.get("/features/default/edit")) | typed)
    assert Feature.objects.values_list(*typed).get(slug="default") == (9, "observe", ["job_status", "sleep"])
    assert "job_status, sleep" in text_of(admin.get("/features/default"))

import io
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from django.core.management import call_command
from django.db import transaction

from governance.manifest.exporting import export
from tenants.errors import Problem
from tenants.models import AuditEntry

EXAMPLE = Path(__file__).with_name("example.yaml").read_text()
SECRETS = {
    "PROVIDER_LOCAL_API_KEY": "sk-very-secret",
    "PROVIDER_LOCAL_HEADERS": '{"X-Team": "secret-team"}',
    "CHANNEL_OPS_TARGET": "https://hooks.slack.com/services/T0/B0/secret-path",
}


@pytest.fixture
def apply(admin, tmp_path, monkeypatch):
    """Returns all that the command printed."""
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)

    def run(text, *options):
        (path := tmp_path / "spendbrake.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        call_command("apply", str(path), *options, stdout=(printed := io.StringIO()), stderr=printed)
        return printed.getvalue()

    return run


def names(admin, path, field="slug"):
    return sorted(row[field] for row in admin.get(path)["results"])


def test_a_file_is_applied_through_the_services_and_a_second_time_changes_nothing(admin, apply):
    printed = apply(EXAMPLE)
    assert admin.get("/tenants/no")["daily_limit_usd"] == "0.10"
    assert admin.get("/features/triage")["max_usd"] == "0.25"
    assert {row["limit_usd"] for row in admin.get("/tenants/acme/budgets")["results"]} >= {"200.00"}
    assert "+ tenant acme" in printed and "secret" not in printed + export()

    entries = AuditEntry.objects.count()
    assert apply(EXAMPLE).endswith("No changes.\n")
    assert apply(export(), "--prune") == "No changes.\n"
    assert AuditEntry.objects.count() == entries


def test_an_export_rebuilds_the_same_installation(apply):
    with transaction.atomic():
        apply(EXAMPLE)
        exported = export()
        transaction.set_rollback(True)
    apply(exported)
    assert export() == exported


def test_a_dry_run_prints_the_difference_and_changes_nothing(apply, monkeypatch):
    apply(EXAMPLE)
    before = export()
    monkeypatch.setenv("PROVIDER_LOCAL_API_KEY", "sk-another-secret")
    assert apply(before.replace("'0.10'", "7.5", 1), "--dry-run").splitlines() == [
        "~ tenant no",
        '    daily_limit_usd: "0.10" -> "7.50"',
        "~ provider local",
        '    api_key: "replaced"',
        "2 changes would be made.",
    ]
    assert export() == before


def test_an_unset_variable_is_reported_and_leaves_its_entry_alone(admin, apply, monkeypatch):
    apply(EXAMPLE)
    admin.ok("POST", "/channels", {"kind": "slack", "name": "ops", "target": "https://hooks.slack.com/services/other"})
    before = export()
    for name in SECRETS:
        monkeypatch.delenv(name)
    edited = yaml.safe_load(before)
    edited["providers"][0]["base_url"] = "http://127.0.0.2:9/v1"
    del edited["channels"][1]
    printed = apply(yaml.safe_dump(edited), "--prune")
    assert "PROVIDER_LOCAL_API_KEY" in printed and "CHANNEL_OPS_TARGET_2 is not set" in printed
    assert export() == before


def test_nothing_is_removed_unless_asked_and_then_only_from_the_file_s_sections(admin, apply):
    apply(EXAMPLE)
    admin.tenant("used", "1").reserve(usd="0.5")
    admin.ok("POST", "/tenants/acme/credits", {"usd": "5", "reason": "a top-up"})
    short = "tenants: [{slug: ACME}]\nbudgets: []\nchannels: [{kind: email, address: other@example.com}]"
    assert "Kept, though not in the file" in apply(short)
    assert len(admin.get("/channels")["results"]) == 3

    apply(short, "--prune")
    assert (admin.get("/tenants/no").status, admin.get("/tenants/used")["archived"]) == (404, True)
    assert names(admin, "/budgets", "period") == ["day", "day", "prepaid"]  # Daily limits and credit are not its own.
    assert (len(admin.get("/channels")["results"]), names(admin, "/providers")) == (1, ["local"])
    assert apply(short, "--prune") == "No changes.\n"


def test_what_is_in_use_is_kept_with_the_reason(admin, apply):
    apply(EXAMPLE)
    printed = apply("plans: []\nfeatures: []", "--prune")
    assert "- feature triage" in printed and "A plan in use" in printed and "A budget names it" in printed
    assert names(admin, "/features") == ["default", "support"]


def test_a_scheduled_price_that_has_begun_is_not_undone(apply, clock):
    apply(EXAMPLE)
    clock.set(datetime(2026, 8, 1, tzinfo=UTC))
    assert apply(EXAMPLE).endswith("No changes.\n")


def test_providers_whose_names_differ_in_punctuation_get_their_own_variables(admin):
    for slug in ("a-b", "a_b"):
        admin.ok("POST", "/providers", {"slug": slug, "protocol": "openai", "base_url": "http://a/v1", "api_key": "k"})
    assert len({provider["api_key_env"] for provider in yaml.safe_load(export())["providers"]}) == 2


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("Europe/Berlin", "Europe/Berlim", "`timezone`"),
        ("billing_day: 15", "billing_dya: 15", "Did you mean `billing_day`"),
        ("billing_day: 15", "plan: pro", "given twice"),
        ("daily_limit_usd: 0.10", "daily_limit_usd: 0,10", "decimal number"),
        ("daily_limit_usd: 0.10", "daily_limit_usd: nan", "`daily_limit_usd`"),
        ("daily_limit_usd: 0.10", "daily_limit_usd:", "is empty"),
        ("max_usd: 0.25", "max_usd: ", "is empty"),
        ("api_key_env: PROVIDER_LOCAL_API_KEY", "api_key_env:", "is empty"),
        ("billing_day: 15", "archived: null", "cannot be null"),
        ("billing_day: 15", "billing_day: !!int x", "not valid YAML"),
        ("[50, 100]", "null", "cannot be null"),
        ("[50, 100]", "50", "Must be a list"),
        ("slug: no", "slug: acme", "repeats the entry on line 7"),
        ("    free: yes", "\tfree: yes", "has a tab"),
        ("api_key_env: PROVIDER_LOCAL_API_KEY", "api_key: sk-very-secret", "no place in this file"),
        ("api_key_env: PROVIDER_LOCAL_API_KEY", "api_key_env: sk-very-secret", "name of a variable"),
        ("{model: House, input_per_mtok: 2,", "{model: House,", "`input_per_mtok`"),
        ("fallback_model: house", "fallback_model: nameless", "has no price"),
        ("plan: pro, period: month", "plan: gold, period: month", "no plan named 'gold'"),
        ("alert_percents: [90]", "limit_usd: 9", "`daily_limit_usd`"),
        ("oncall@example.com", "oncall", "one email address"),
        ("[gpt-4o, house]", "[" * 100_000, "nesting depth"),
        ("allowed_models: [gpt-4o, house]", "? " * 100_000, "nesting depth"),
        ("[gpt-4o, house]", "!!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_with_an_error_changes_nothing_and_names_the_line(apply, right, wrong, cause):
    before, line = export(), EXAMPLE[: EXAMPLE.index(right)].count("\n") + 1
    with pytest.raises(Problem) as raised:
        apply(EXAMPLE.replace(right, wrong, 1))
    assert f"line {line}: " in raised.value.detail and cause in raised.value.detail
    assert "very-secret" not in raised.value.detail
    assert export() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_reads_the_same(apply, encoding):
    apply(EXAMPLE)
    assert apply(EXAMPLE.replace("\n", "\r\n").encode(encoding)).endswith("No changes.\n")


def test_the_readme_s_file_adds_the_providers_whose_keys_are_set(admin, apply, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-invented")
    for name in ("OPENAI_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    apply((Path(__file__).parents[2] / "docs/first-agent.yaml").read_text())
    assert (names(admin, "/providers"), admin.get("/tenants/me")["daily_limit_usd"]) == (["anthropic"], "2.00")


def test_pruning_keeps_the_credit_of_a_tenant_that_has_not_spent_yet(admin, apply):
    admin.tenant()
    admin.ok("POST", "/tenants/acme/credits", {"usd": "500", "reason": "a top-up"})
    apply("tenants: []", "--prune")
    assert admin.get("/tenants/acme")["archived"] and names(admin, "/tenants/acme/credits", "usd") == ["500.00"]


def test_the_difference_tells_budgets_apart(apply):
    apply(EXAMPLE)
    assert sorted(apply("budgets: []", "--prune", "--dry-run").splitlines()[:-1], reverse=True) == [
        "- weekly budget for support on gpt-4o of acme, for user ada",
        "- observing daily budget of plan pro, for each user",
        "- monthly budget of plan pro",
    ]

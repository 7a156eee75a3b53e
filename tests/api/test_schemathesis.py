"""Generated requests, valid and not, against every operation: no 500, and no departure from the schema."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# For a long run: SCHEMATHESIS_EXAMPLES=100 SCHEMATHESIS_PHASES=coverage,fuzzing pytest --timeout 0 …
EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "8")
PHASES = os.environ.get("SCHEMATHESIS_PHASES", "fuzzing")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.tour
def test_the_api_keeps_to_its_schema(start_server, tmp_path):
    # With no worker nothing is delivered, so the addresses that get generated are never contacted.
    server = start_server(roles=["web"])
    admin = server.admin
    admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": None})
    run = admin.post("/runs", json={"tenant": "acme", "metadata": {"job": 1}}).json()
    hold = server.client(run["credential"]).post("/reservations", json={"usd": "0.10"}).json()
    spare = admin.post("/keys", json={"role": "service"}).json()
    real = {
        "/api/v1/runs/": {"path.id": run["id"]},
        "/api/v1/reservations/": {"path.id": hold["id"]},
        "/api/v1/tenants/": {"path.slug": "acme"},
        "/api/v1/features/": {"path.slug": "default"},
        "/api/v1/keys/": {"path.id": spare["id"]},
        "/api/v1/runs/.id.$": {"query.wait": 0},
    }
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "^{path}"\nparameters = {{ "{name}" = {value!r} }}\n'
            for path, values in real.items()
            for name, value in values.items()
        )
    )
    options = ["--checks", CHECKS, "--seed", "1", "--max-examples", EXAMPLES, "--phases", PHASES, "--no-color"]
    options += ["--header", f"Authorization: Bearer {server.admin_key}", "--suppress-health-check", "all"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/schema"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + server.log[-4000:]
    assert "agrees" in server.command("verify").stdout

"""Each way of installing, in a new environment. `make packaging` runs these; they need the package index."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.postgres import clean_environment
from tests.support.server import Server

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(900)


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, env=clean_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel_of(project, folder):
    """Built from the source distribution, so that both are known to be whole."""
    run(sys.executable, "-m", "build", f"--installer={'uv' if shutil.which('uv') else 'pip'}", "-o", folder, project)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install(requirement, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--constraint", ROOT / "constraints.txt", requirement)
    return folder / "venv/bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_server_runs_the_main_job_from_an_empty_folder(source, tmp_path, eventually):
    programs = install(wheel_of(ROOT, tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}", tmp_path)
    with Server(program=programs / "spendbrake", roles="web,supervisor,worker") as server:
        browser = server.client()
        for url in (re.search(r"http\S+/setup/\S+", server.log)[0], f"{server.url}/api/v1/docs"):
            page = browser.get(url)
            assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
            assert page.status_code == 200
            assert {browser.get(server.url + asset).status_code for asset in assets} == {200}

        server.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": "0.02"})
        call = {"tenant": "acme", "model": "gpt-4o", "input_tokens": 1000, "max_output_tokens": 1000}
        hold = server.admin.post("/reservations", json=call).json()
        usage = {"prompt_tokens": 1000, "completion_tokens": 900}
        charge = server.admin.post(f"/reservations/{hold['id']}/settle", json={"usage": usage}).json()
        assert charge["cost_usd"] == "0.0115"
        assert server.admin.post("/reservations", json=call).json()["code"] == "tenant_daily_limit"
        server.command("verify")
        eventually(lambda: browser.get(f"{server.url}/healthz").json()["status"] == "ok", every_s=0.3)


def test_the_sdks_wheel_imports_with_httpx2_alone(tmp_path):
    programs = install(wheel_of(ROOT / "sdk", tmp_path), tmp_path)
    run(programs / "python", "-c", "import spendbrake", cwd=tmp_path)
    assert "\nRequires: httpx2\n" in run(programs / "pip", "show", "spendbrake")

import re
import subprocess
import tempfile
from pathlib import Path

import httpx2
import pytest

from tests.support.postgres import SPENDBRAKE, clean_environment, sql
from tests.support.server import free_port


@pytest.mark.tour
@pytest.mark.timeout(240)
def test_the_demo_tells_its_story_on_data_of_its_own_and_leaves_nothing(postgres, tmp_path, eventually):
    port = free_port()
    with postgres.database(migrated=False) as real, tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)  # Under root, PostgreSQL runs as another user.
        env = clean_environment() | {"DATABASE_URL": real, "SPENDBRAKE_DATA_DIR": str(tmp_path), "TMPDIR": scratch}
        env["SPENDBRAKE_PUBLIC_URL"] = f"https://localhost:{port}"
        command = [SPENDBRAKE, "demo", "--port", str(port)]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
            try:
                link = next(line for line in demo.stdout if "Sign in" in line).split()[-1]
                assert link.startswith(f"http://127.0.0.1:{port}/")
                with httpx2.Client(base_url=f"http://127.0.0.1:{port}", follow_redirects=True, trust_env=False) as web:
                    watch(web, link, lambda check: eventually(check, 120, every_s=0.5))
            finally:
                demo.terminate()
        assert demo.returncode == 0
        assert sql(real, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(0,)]
        assert [*tmp_path.iterdir(), *Path(scratch).iterdir()] == []


def watch(web, link, soon):
    def waiting(query):
        return set(re.findall(r'name="run" value="([^"]+)"', web.get(f"/recovery?{query}").text))

    runaways, overspent = "tenant=kestrel&stop_reason=token_rate", "tenant=tidewater&stop_reason=run_budget"
    stuck = "tenant=quillon&stop_reason=no_progress"
    assert 'id="near-larkspur"' not in web.get(link).text
    before = waiting(runaways) | waiting(overspent) | waiting(stuck)

    run_id = soon(lambda: waiting(overspent) - before).pop()
    form = web.get(f"/recovery/decide?run={run_id}").text
    fields = dict(re.findall(r'<input[^>]* name="([^"]+)" value="([^"]*)"', form))
    assert "1 run resumed" in web.post(f"/recovery/decide?run={run_id}", data=fields | {"action": "resume"}).text
    soon(lambda: waiting(runaways) - before)
    soon(lambda: waiting(stuck) - before)
    soon(lambda: 'id="near-larkspur"' in web.get("/").text)
    soon(lambda: "<strong>Finished</strong>" in web.get(f"/runs/{run_id}").text)

import signal

import httpx2
import psutil
import pytest

from tests.support import disks
from tests.support.server import Server, is_running

pytestmark = pytest.mark.skipif(not disks.can_mount(), reason=disks.NOT_ALLOWED)


def test_a_full_disk_is_named_at_once_and_service_returns_when_there_is_room(eventually):
    with disks.small_disk() as disk, Server(roles="web", env={"SPENDBRAKE_DATA_DIR": disk}) as server:

        def health():
            return httpx2.get(f"{server.url}/healthz", timeout=30)

        server.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": None})
        with disks.full(disk) as fill_again:
            eventually(lambda: "disk is full" in health().json().get("detail", ""))
            # PostgreSQL stops by itself when its log needs a new segment, and then cannot start.
            postmaster = psutil.Process(int((disk / "postgres/data/postmaster.pid").read_text().split()[0]))
            keeper = postmaster.parent()
            keeper.suspend()  # Or it might start PostgreSQL in the room that the crash frees.
            postmaster.send_signal(signal.SIGQUIT)
            eventually(lambda: not is_running(postmaster.pid))
            fill_again()
            keeper.resume()
            done = server.command("kill", "--reason", "A test", check=False)
            assert done.returncode == 1 and "disk" in done.stderr and "is full" in done.stderr, done.stderr
            refused = server.admin.post("/reservations", json={"tenant": "acme", "usd": "1"})
            assert (refused.status_code, "disk is full" in refused.json()["detail"]) == (503, True)
        eventually(lambda: health().status_code == 200, 60)
        assert server.admin.post("/reservations", json={"tenant": "acme", "usd": "1"}).status_code == 201

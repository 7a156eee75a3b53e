import os
from argparse import ArgumentParser
from typing import Any

from django.utils.module_loading import import_string

from governance import config
from governance.launcher import serving
from governance.launcher.children import FORK, Child
from governance.launcher.cluster import Cluster
from governance.launcher.command import EarlyCommand
from governance.launcher.management.commands.serve import up_to

KEPT_VARIABLES = ("SPENDBRAKE_POSTGRES_BIN", "SPENDBRAKE_LOG_LEVEL")


class Command(EarlyCommand):
    help = "Run the server on throw-away data, with a month of history and simulated agents."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=up_to(65_535), default=config.port(), help="default: %(default)s")

    def handle(self, *args: Any, **options: Any) -> None:
        # libpq's own variables go too: PGHOSTADDR would win over the private cluster's socket.
        for name in [name for name in os.environ if name.startswith(("SPENDBRAKE_", "PG"))]:
            if name not in KEPT_VARIABLES:
                del os.environ[name]
        os.environ.update(SPENDBRAKE_DEMO="1", SPENDBRAKE_GRACE_S="1")
        os.environ.setdefault("SPENDBRAKE_LOG_LEVEL", "warning")
        is_set_up = FORK.Event()

        # The stage needs Django, which is not set up until the server has its database.
        def set_up() -> None:
            import_string("governance.demo.stage.set_up")()
            is_set_up.set()

        def run_agents() -> None:
            is_set_up.wait()
            import_string("governance.demo.stage.run_agents")()

        print("Starting the demo…", flush=True)
        serving.serve(
            host="127.0.0.1",
            port=options["port"],
            workers=1,
            cluster=Cluster.temporary(),
            extra_children=[Child("agents", run_agents)],
            when_ready=set_up,
        )

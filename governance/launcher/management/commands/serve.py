from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any

from governance import config
from governance.launcher import serving
from governance.launcher.command import EarlyCommand


def up_to(highest: int) -> Callable[[str], int]:
    def parse(value: str) -> int:
        if not value.isdecimal() or not 1 <= int(value) <= highest:
            raise ArgumentTypeError(f"must be a whole number from 1 to {highest}")
        return int(value)

    return parse


def roles(value: str) -> list[str]:
    chosen = value.replace(",", " ").split()
    if not chosen or not set(chosen) <= set(serving.ROLES):
        raise ArgumentTypeError(f"must be one or more of {','.join(serving.ROLES)}")
    return chosen


class Command(EarlyCommand):
    help = "Run the server: web workers, the supervisor, the alert worker and, without DATABASE_URL, PostgreSQL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default=config.host(), help="address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=up_to(65_535), default=config.port(), help="default: %(default)s")
        parser.add_argument(
            "--workers", type=up_to(64), default=serving.default_workers(), help="web workers (default: %(default)s)"
        )
        parser.add_argument(
            "--roles", type=roles, default=",".join(serving.ROLES), help="what to run here (default: %(default)s)"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        serving.serve(host=options["host"], port=options["port"], workers=options["workers"], roles=options["roles"])

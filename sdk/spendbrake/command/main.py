"""`spendbrake-run`: any program as one run."""

import argparse
import os
import sys
import time
from contextlib import ExitStack, suppress

from spendbrake import Client, Run, SpendbrakeError, Stopped
from spendbrake._transport import run_now
from spendbrake.command.agents import governed
from spendbrake.command.environment import for_program
from spendbrake.command.program import Program

LOOK_EVERY_S = 0.5
LAST_SETTLE_S = 2.0
# As `env` and `timeout` have them:
NOT_STARTED, NOT_EXECUTABLE, NOT_FOUND = 125, 126, 127


def main() -> int:
    options = _parser().parse_args()
    command = options.command[options.command[:1] == ["--"] :]
    if not command:
        _parser().error("give a command after --")
    try:
        with Client() as client:
            asked = {"tenant": options.tenant, "feature": options.feature, "user": options.user}
            run = client.run(**asked, limits=dict(options.limit), metadata={"program": command[0]}).start()
            with suppress(Stopped), run, ExitStack() as cleanup:  # The summary tells of the stop.
                status = _supervise(command, client, run, options.grace, cleanup)
            _say(_summary(run))
            if status not in (NOT_STARTED, NOT_EXECUTABLE, NOT_FOUND) and _saw_nothing(run):
                _say(
                    f"warning: {command[0]} made no governed call. "
                    "If it used a model, it went round Spendbrake: no limit applied, and the cost is not counted."
                )
            return status
    except SpendbrakeError as error:
        _say(f"not started. {error}")
        return NOT_STARTED


def _supervise(command: list[str], client: Client, run: Run, grace_s: float, cleanup: ExitStack) -> int:
    try:
        program = Program(*cleanup.enter_context(governed(command, for_program(os.environ, client.url, run), run)))
    except OSError as error:
        _say(f"cannot run {command[0]}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
    except Stopped as stop:
        _say(f"not started. {stop}")
        return NOT_STARTED
    while (status := program.wait(LOOK_EVERY_S)) is None:
        if run_now(run._spender.look(run._api)):
            return program.end(grace_s)
    with suppress(SpendbrakeError):
        if run.refresh(retry_s=0).stop:  # It died of the refusal before we looked, and may have left others behind.
            program.end(grace_s)
    return status


def _summary(run: Run) -> str:
    give_up_at = time.monotonic() + LAST_SETTLE_S
    with suppress(SpendbrakeError):
        while run.info.held_usd and time.monotonic() < give_up_at:  # The gateway settles a cut call a moment later.
            time.sleep(0.1)
            run.refresh(retry_s=0)
    info = run.info
    held = f", with ${info.held_usd:f} still held" if info.held_usd else ""
    cost = f"${info.spent_usd:f} in {info.steps} step{'' if info.steps == 1 else 's'}{held}"
    if info.stop:
        message = f" The switch's message: {info.stop.message}" if info.stop.reason == "kill_switch" else ""
        return f"run {info.id} was stopped ({info.stop.reason}) and cost {cost}. {info.stop.detail}{message}"
    if info.state == "finished":
        return f"run {info.id} finished and cost {cost}."
    return f"run {info.id} is still open. When last read, it had cost {cost}."


def _saw_nothing(run: Run) -> bool:
    info = run.info
    return info.state == "finished" and not (info.steps or info.tokens or info.spent_usd or info.held_usd)


def _say(text: str) -> None:
    print(f"spendbrake-run: {text}", file=sys.stderr)


def _limit(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE, such as max_usd=0.25")
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spendbrake-run",
        usage="%(prog)s [options] -- COMMAND...",
        description="Run a program as one Spendbrake run, with its calls to models sent to the gateway.",
        epilog="SPENDBRAKE_URL and SPENDBRAKE_KEY name the server and a service key.",
    )
    parser.add_argument("--tenant", help="whose budget pays; optional with a key for one tenant")
    parser.add_argument("--feature", help="whose limits apply (default: default)")
    parser.add_argument("--user", help="your own id for the end user")
    tighter = "tighten one of the feature's limits, such as max_usd=0.25; may be repeated"
    parser.add_argument("--limit", type=_limit, action="append", default=[], metavar="NAME=VALUE", help=tighter)
    parser.add_argument("--grace", type=float, default=5, metavar="S", help="between SIGTERM and SIGKILL (default: 5)")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser

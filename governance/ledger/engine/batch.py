"""One transaction's worth of commands: load, apply each, store. Whoever drives it does the I/O."""

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from typing import Any

import msgspec
from django.db import connection

from governance.ledger.engine.command import Command
from governance.ledger.engine.rows import Head
from governance.ledger.engine.statements import LOADS, SQL
from governance.ledger.engine.working_set import NotLoaded, WorkingSet
from governance.pricing.catalog import Catalog
from tenants.errors import Problem, unavailable
from tenants.lock import ledger_lock

Step = list[tuple[str, bytes]]  # Statements by name, each with its argument.

_encode = msgspec.json.Encoder().encode
_decode_head = msgspec.json.Decoder(Head).decode


class Batch:
    def __init__(self, commands: Sequence[Command[Any]], catalog: Catalog) -> None:
        self.commands = commands
        self.working = WorkingSet(catalog)
        self.outcomes: list[Any] = [None] * len(commands)  # A result or a Problem for each command.
        self.writes = any(command.needs_lock for command in commands)

    def decide(self) -> Generator[Step, list[bytes]]:
        """Yields statements that load, and is sent what they return."""
        working = self.working
        for command in self.commands:
            command.prefetch(working)
        working.wanted["head"] = set()
        waiting = list(range(len(self.commands)))
        while waiting:
            wanted = {name: list(keys) for name, keys in working.wanted.items()}
            assert wanted, "A command is waiting for nothing."
            working.wanted.clear()
            answers = yield [(name, _encode(keys)) for name, keys in wanted.items()]
            for (name, keys), answer in zip(wanted.items(), answers, strict=True):
                self._take(name, keys, answer)
            # The commands of a batch are concurrent, so one that has to wait may go after the others.
            waiting = [index for index in waiting if not self._apply(index)]

    def stores(self) -> Step:
        return [(name, _encode(rows)) for name, rows in self.working.changes()]

    def _take(self, name: str, keys: list[Any], answer: bytes) -> None:
        if name == "head":
            self.working.open(_decode_head(answer))
        elif name == "prices":
            self.working.catalog.fill(keys, answer)
        else:
            self.working.asked[name].update(keys)
            self.working.take(LOADS[name][1](answer))

    def _apply(self, index: int) -> bool:
        command = self.commands[index]
        try:
            if command.abandoned and command.expendable and not command.in_doubt:
                raise unavailable()
            self.outcomes[index] = command.apply(self.working)
        except NotLoaded:
            return False
        except Problem as problem:
            self.outcomes[index] = problem.with_traceback(None)
        return True


def execute_all[T](commands: Sequence[Command[T]]) -> list[T | Problem]:
    """Run a batch on Django's connection, for code that has no event loop. It joins a transaction that is open."""
    batch = Batch(commands, Catalog())
    run_on_djangos_connection(batch)
    return batch.outcomes


def run_on_djangos_connection(batch: Batch) -> None:
    with ledger_lock() if batch.writes else nullcontext():
        deciding = batch.decide()
        try:
            step = next(deciding)
            while True:
                step = deciding.send([_run(name, argument) for name, argument in step])
        except StopIteration:
            for name, argument in batch.stores():
                _run(name, argument)


def execute[T](command: Command[T]) -> T:
    (outcome,) = execute_all([command])
    if isinstance(outcome, Problem):
        raise outcome
    return outcome


def _run(name: str, argument: bytes) -> bytes:
    with connection.cursor() as cursor:
        cursor.execute(SQL[name].replace("$1", "(%(argument)s::json)"), {"argument": argument.decode()})
        # The bytes themselves: psycopg would read the JSON, and turn money into floats.
        return bytes(cursor.pgresult.get_value(0, 0)) if cursor.description else b""

"""Whose share of a queue a request waits in. All the credentials of one tenant have one share between them."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from governance.ledger.access.credentials import Bearer
from governance.ledger.engine.command import Command
from governance.ledger.engine.working_set import WorkingSet

MAX_KNOWN = 100_000
OUR_OWN = ("our own",)
UNPROVEN = ("unproven keys",)  # Anyone can invent any number of keys, so together they have one share.


class Shares:
    """A share is a tenant's slug, or else no string. It only orders requests: each is still checked in its batch."""

    def __init__(self) -> None:
        self._known: OrderedDict[Bearer, str | None] = OrderedDict()  # None is a key for all tenants.

    def knows(self, bearer: Bearer) -> bool:
        return bearer in self._known

    def of(self, bearer: Bearer | None, named_tenant: str | None = None) -> Hashable:
        if bearer is None:
            return OUR_OWN
        if bearer in self._known:
            return self._known[bearer] or named_tenant or bearer
        return bearer if bearer.run_id else UNPROVEN

    def of_command(self, command: Command[Any]) -> Hashable:
        return self.of(command.bearer, getattr(command, "tenant", None))

    def learn(self, bearer: Bearer, working: WorkingSet) -> None:
        """From a batch in which the credential was looked up."""
        if bearer in self._known:
            return
        if row := working.runs.get(bearer.run_id or "") or working.keys.get(bearer.key_digest or ""):
            self._known[bearer] = row.tenant_id
            if len(self._known) > MAX_KNOWN:
                self._known.popitem(last=False)

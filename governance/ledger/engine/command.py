from typing import ClassVar

from msgspec import Struct

from governance.ledger.access.credentials import Bearer
from governance.ledger.engine.working_set import WorkingSet


class Command[Result](Struct, kw_only=True):
    """One request to the ledger. Applying it twice does no harm, since a commit can be in doubt."""

    writes: ClassVar[bool] = True  # A batch of readers takes no lock.
    expendable: ClassVar[bool] = False  # Shed first under load, and dropped once nobody waits for it.

    bearer: Bearer | None = None  # None for the product's own processes.
    dry_run: bool = False  # It answers as it would, and changes nothing.
    # Set by the writer:
    in_doubt: bool = False  # An earlier try may have been committed.
    abandoned: bool = False  # The caller has been told 503.

    @property
    def needs_lock(self) -> bool:
        return self.writes and not self.dry_run

    def prefetch(self, working: WorkingSet) -> None:
        """Name what `apply` will read, to spare a round trip under the lock."""
        if self.bearer:
            working.want("keys", self.bearer.key_digest)
            working.want_run(self.bearer.run_id)

    def apply(self, working: WorkingSet) -> Result:
        """Decide. A raised Problem is the answer, and what was changed before it is kept."""
        raise NotImplementedError

    def needs_undoing(self) -> bool:
        """Whether, had it succeeded with nobody listening, it must be applied once more to take that back."""
        return False

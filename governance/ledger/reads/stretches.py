"""A very long run is read a stretch at a time, so that a page of its trace costs the same however long it gets."""

from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from governance.ledger.models import Hold

HOLDS_IN_A_STRETCH = 5000  # The `coding-agent` preset's step cap, so nearly every run is one stretch.
FIRST_ID = UUID(int=0)
ITS_HOLDS = "run_id = %(run)s AND h.id > %(after)s AND h.id <= %(through)s"  # As SQL, on `ledger_hold h`.
DAWN, DUSK = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


class Stretch(NamedTuple):
    """Its holds have ids above `after`, up to `through`. Its events are from `since` until just before `until`."""

    after: UUID
    through: UUID
    since: datetime
    until: datetime

    @property
    def is_first(self) -> bool:
        return self.after == FIRST_ID


def ending_at(run_id: str | UUID, through: UUID | None) -> Stretch:
    """The latest one, unless `through` names a hold. The stretch before another ends at that one's `after`."""
    holds = Hold.objects.filter(run_id=run_id).values_list("id", "created_at")
    following = holds.filter(id__gt=through).order_by("id").first() if through else None
    # Ending at a real hold keeps it the same stretch while the run goes on.
    through = through or holds.order_by("-id").values_list("id", flat=True).first() or FIRST_ID
    earlier = holds.filter(id__lte=through).order_by("-id")
    until = following[1] if following else DUSK
    match list(earlier[HOLDS_IN_A_STRETCH - 1 : HOLDS_IN_A_STRETCH + 1]):
        case [(_, since), (after, _)]:
            return Stretch(after, through, since, until)
    return Stretch(FIRST_ID, through, DAWN, until)

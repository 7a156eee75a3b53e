"""Making the installation match a file, all or nothing, through the services that the API and the console call."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max

from governance.manifest import document, entries
from governance.manifest.sections.base import Change, Entry, Section, Stored, blamed_on
from tenants.errors import Problem
from tenants.lock import wait_until_durable
from tenants.models import AuditEntry


class Outcome(NamedTuple):
    changes: list[AuditEntry]  # What the services recorded, which never holds a secret.
    skipped: list[tuple[Section, Entry]]  # For want of an environment variable.
    absent: list[tuple[Section, Stored]]  # Not in the file, and kept since nobody asked to remove them.
    in_use: list[str]  # Why others were kept although somebody did.


def apply(*, actor: str, data: bytes, dry_run: bool = False, prune: bool = False) -> Outcome:
    """What is already as the file says is found without the ledger lock, so agents wait only for real changes."""
    parsed = document.read(data)
    changes: dict[Section, list[Change]] = {}
    skipped: list[tuple[Section, Entry]] = []
    absent: list[tuple[Section, Stored]] = []
    for section, given in entries.by_section(parsed).items():
        pairs, unmatched = _match(section, given)
        changes[section] = [change for change in pairs if change.values and not change.entry.unset]
        skipped += [(section, entry) for entry in given if entry.unset]
        absent += [(section, old) for old in unmatched if section.is_removable(old.values)]

    in_use = []
    with transaction.atomic():
        before = AuditEntry.objects.aggregate(id=Max("id", default=0))["id"]
        for section, changed in changes.items():
            if changed:
                with blamed_on(parsed, section.name):
                    section.save(actor, changed)
        for section, old in reversed(absent) if prune else ():
            try:
                section.remove(actor, old)
            except Problem as problem:
                if problem.code != "conflict":
                    raise
                in_use.append(problem.detail)
        recorded = list(AuditEntry.objects.filter(id__gt=before, actor=actor).order_by("id"))
        transaction.set_rollback(dry_run)
    if not dry_run:
        wait_until_durable()  # An earlier try may have made the changes, and a standby may still lack them.
    return Outcome(recorded, skipped, [] if prune else absent, in_use)


def _match(section: Section, given: list[Entry]) -> tuple[list[Change], list[Stored]]:
    """Each entry with the stored thing that it is about, and the stored things that no entry can be about."""
    left = dict(enumerate(section.stored()))
    pairs = [Change(entry, None) for entry in given]
    for sureness in range(len(section.keys(given[0].values)) if given else 0):
        by_key: defaultdict[Hashable, list[int]] = defaultdict(list)
        for position, old in left.items():
            by_key[section.keys(old.values)[sureness]].append(position)
        # One that lacks its secret goes last, since it cannot be told from its namesakes, and so keeps them all.
        for index, (entry, found) in sorted(enumerate(pairs), key=lambda each: bool(each[1].entry.unset)):
            for position in () if found else by_key.get(section.keys(entry.values)[sureness], ()):
                if position in left and section.may_match(entry.values, left[position].values):
                    pairs[index] = Change(entry, left.pop(position))
                    if not entry.unset:
                        break
    return pairs, list(left.values())

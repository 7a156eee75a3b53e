"""What a caller presents. A run's credential is an HMAC of its id and generation, so none is stored."""

import functools
import hmac
import re

from msgspec import Struct

from governance.ledger.ids import dashed
from tenants import keys, vault
from tenants.errors import Problem

_RUN = re.compile(r"sb_run_([0-9a-f]{32})_([0-9]{1,9})_[0-9a-f]{40}")
_KEY = re.compile(r"sb_(?:admin|service|agent|reader)_[0-9a-f]{48}")


class Bearer(Struct, frozen=True, cache_hash=True):
    """A well-formed key or a genuine run credential. Whether it still counts is decided under the lock."""

    key_digest: str | None = None
    run_id: str | None = None
    generation: int = 0


def run_credential(run_id: str, generation: int) -> str:
    subject = f"{run_id.replace('-', '')}_{generation}"
    return f"sb_run_{subject}_{hmac.digest(_signing_key(), subject.encode(), 'sha256').hex()[:40]}"


@functools.lru_cache(maxsize=20_000)
def read_token(token: str) -> Bearer:
    if _KEY.fullmatch(token):
        return Bearer(key_digest=keys.digest(token))
    if (match := _RUN.fullmatch(token)) and hmac.compare_digest(token, run_credential(match[1], int(match[2]))):
        return Bearer(run_id=dashed(match[1]), generation=int(match[2]))
    raise invalid_credential()


def read_authorization(header: str) -> Bearer:
    scheme, _, token = header.partition(" ")
    if scheme.lower() != "bearer":
        raise Problem("invalid_credential", "Send a key or a run credential as `Authorization: Bearer …`.")
    return read_token(token.strip())


def invalid_credential() -> Problem:
    return Problem("invalid_credential", "This is not a Spendbrake key or run credential, or it has been revoked.")


@functools.cache
def _signing_key() -> bytes:
    return vault.derived_key("run credential")

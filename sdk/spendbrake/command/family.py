"""The processes below this one, wherever they have moved. Only Linux shows them: elsewhere there seem to be none."""

import ctypes
import os
import sys
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """A daemon then becomes our child, not init's, and so can still be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def descendants(apart_from: Container[int] = ()) -> dict[int, int]:
    """Each one's process group, by its id."""
    children = defaultdict(list)
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):  # It has just ended.
            _, parent, group, *_ = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            if pid not in apart_from:
                children[int(parent)].append((pid, int(group)))
    found = children.pop(os.getpid(), [])
    for pid, _ in found:
        found.extend(children.pop(pid, ()))
    return dict(found)

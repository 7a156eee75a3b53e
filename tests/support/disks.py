"""A small disk of a test's own, which it can fill."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

NOT_ALLOWED = "this machine does not let us mount a tmpfs"
SIZE = "size=1g"  # It takes only the memory that its files need.


def _mount(folder, options):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True, capture_output=True)


@cache
def can_mount():
    try:
        with small_disk():
            return True
    except subprocess.CalledProcessError, FileNotFoundError:
        return False


@contextmanager
def small_disk():
    """Yields its folder."""
    with tempfile.TemporaryDirectory(prefix="spendbrake-disk-") as folder:
        _mount(folder, f"{SIZE},mode=700")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk):
    """It shrinks to little more than it holds, and a file takes the rest. Yields a function that takes any new room."""
    assert disk.is_mount() and disk.name.startswith("spendbrake-disk-"), "Only a small_disk may be filled."
    filler = disk / "filler"

    def fill():
        with suppress(OSError), filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(2**20))

    _mount(disk, f"remount,size={shutil.disk_usage(disk).used + 20 * 2**20}")
    try:
        fill()
        yield fill
    finally:
        filler.unlink()
        _mount(disk, f"remount,{SIZE}")

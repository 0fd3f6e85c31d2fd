"""Temporary files that go away even when their process is killed outright."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path

# Its input ends when the job, and every fork of it, is gone.
_SWEEPER = """
import glob, os, shutil, sys
sys.stdin.read()
for pattern in sys.argv[1:]:
    for path in glob.glob(pattern):
        shutil.rmtree(path, ignore_errors=True) if os.path.isdir(path) else os.remove(path)
"""


@contextmanager
def removed_if_killed(*patterns: str) -> Iterator[None]:
    """Have another process remove what matches these globs, should this one die within the block."""
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _SWEEPER, *patterns],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # a signal to the job's whole group must spare it
    ) as sweeper:
        try:
            yield
        finally:
            sweeper.kill()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix="hoggfit-", ignore_cleanup_errors=True) as folder,
        removed_if_killed(escape(folder)),
    ):
        yield Path(folder)

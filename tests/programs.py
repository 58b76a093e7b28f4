"""Secateur as a process of its own, to be killed or interrupted."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import psutil


@contextmanager
def started(*words, module="secateur", **options):
    """In a process group of its own, as a shell would start it."""
    command = [sys.executable, "-m", module, *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, process_group=0, **pipes | options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def kept_pieces(folder):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{folder}/pieces.sqlite?mode=ro", uri=True)) as base,
    ):
        return base.execute("SELECT count(*) FROM pieces").fetchone()[0]
    return 0


def have_ended(processes):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(running, processes))

"""What this machine, or the container on it, has to offer."""

import os
import resource
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_USABLE_SHARE = 0.85  # Memory is only looked at now and then, so some must be left to overshoot.
_CGROUPS = Path("/sys/fs/cgroup")


@cache
def cores() -> int:
    """Those that this process may use. OMP_NUM_THREADS lowers the count, as it does for BLAS."""
    from loky import cpu_count

    stated = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(cpu_count()), (stated.isdecimal() and int(stated)) or sys.maxsize)


def used_memory() -> int:
    return psutil.Process().memory_info().rss


def used_addresses() -> int:
    return psutil.Process().memory_info().vms


def usable_memory() -> int:
    amounts = [psutil.virtual_memory().available + used_memory()]
    if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        amounts.append(addresses - used_addresses() + used_memory())
    for file in _cgroup_files(_CGROUPS):
        with suppress(OSError, ValueError):  # It says "max" where there is no limit.
            amounts.append(int(file.read_text()))
    return int(min(amounts) * _USABLE_SHARE)


@cache
def _cgroup_files(root: Path) -> list[Path]:
    """The limits of this process's control group and of those above it, in versions 2 and 1."""
    groups = [Path()]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):
                groups += [Path(name[1:]), *Path(name[1:]).parents]
    forms = ("{}/memory.max", "memory/{}/memory.limit_in_bytes")
    files = {root / form.format(group) for group in groups for form in forms}
    return list(filter(os.path.isfile, files))

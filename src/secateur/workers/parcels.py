"""Objects on their way to a worker, and how a piece runs there.

Parcels are pickles. They pass between a user's own processes, and are never stored.
"""

import copyreg
import io
import pickle
import sys
import sysconfig
import threading
from collections.abc import Mapping
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from secateur import limits, memory, progress, threads
from secateur.errors import InputError, users_code

_INSTALLED = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """What an object of ours has cached stays behind: a path, a session, the states explored."""

    def __init__(self, file: io.BytesIO, with_code: bool) -> None:
        super().__init__(file)
        self._with_code = with_code
        self.sent: set[ModuleType] = set()

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if isinstance(thing, type | FunctionType | ModuleType):
            module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
            if self._with_code and module and module not in self.sent and is_users(module):
                cloudpickle.register_pickle_by_value(module)
                self.sent.add(module)
        elif _is_plainly_ours(kind) and (state := getattr(thing, "__dict__", {})):
            own = {k: v for k, v in state.items() if not _is_cached(kind, k)}
            if len(own) < len(state):
                return copyreg.__newobj__, (kind,), own  # type: ignore[attr-defined]
        return super().reducer_override(thing)


def _is_plainly_ours(kind: type) -> bool:
    """A class with a `__getstate__` says for itself what goes along."""
    return kind.__module__.startswith("secateur.") and "__getstate__" not in vars(kind)


def _is_cached(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name, None), cached_property)


def is_users(module: ModuleType) -> bool:
    """Whether it is source code that has not been installed, so that workers will not have it."""
    file = getattr(module, "__file__", None) or ""
    installed = file.startswith(_INSTALLED) or "-packages" in file
    name = module.__name__.partition(".")[0]
    return file.endswith(".py") and not installed and name not in ("secateur", "__main__")


@limits.deep_nesting()
def pack(thing: object, with_code: bool) -> bytes:
    """`with_code`, the user's own modules go along."""
    packer = _Packer(file := io.BytesIO(), with_code)
    try:
        packer.dump(thing)
    except InputError:
        raise
    except (
        pickle.PicklingError,
        TypeError,
        AttributeError,
        ValueError,
        NotImplementedError,
    ) as error:
        raise InputError(
            f"the policy or the environment cannot be sent to a worker: {error}. Let it be "
            "pickled, or leave out --jobs and --cluster."
        ) from None
    finally:
        for module in packer.sent:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


class Parcel:
    """What pieces share. Each thread of a worker unpacks a copy of its own, once."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._own = packed, threading.local()

    def run(self, function: bytes, amounts: Mapping[str, int]) -> Any:
        """Call a packed function on it, within these limits."""
        with limits.limited(amounts), memory.watched(), threads.using(1), progress.hidden():
            advice = "It needs the packages that the client has."
            with limits.deep_nesting(), users_code("unpacking the work on a worker", advice):
                if not hasattr(self._own, "contents"):
                    self._own.contents = pickle.loads(self._packed)
                unpacked = pickle.loads(function)
            return unpacked(self._own.contents)

"""Reading users' text, and writing files so that a failure leaves the old one whole."""

import io
import json
import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from secateur import limits
from secateur.errors import InputError, Source, suggest

PathLike: TypeAlias = str | os.PathLike[str]

_CHUNK = 2**20


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Report a file that cannot be read as bad input."""
    file = Path(path)
    try:
        yield file
    except OSError as error:
        advice = ""
        if not os.path.lexists(file) and (others := list(file.parent.glob(f"*{file.suffix}"))):
            advice = " " + suggest(file.name, sorted(other.name for other in others))
        raise InputError(f"cannot read {path}: {error.strerror or error}.{advice}") from None


def read_bytes(path: PathLike, limit: limits.Limit) -> bytes:
    """A whole file. Pipes and devices state no size, so what comes from them is counted."""
    with reading(path) as file, file.open("rb") as stream, io.BytesIO() as content:
        limit.require(file.stat().st_size, f"{path} has {{}}")
        while content.write(stream.read(_CHUNK)):
            limit.require(content.tell(), f"{path} has {{}} or more")
        return content.getvalue()


def read_source(path: PathLike) -> Source:
    """A text file. Bytes that are not UTF-8 do no harm in a comment, and are an error elsewhere."""
    content = io.BytesIO(read_bytes(path, limits.FILE_SIZE))
    text = io.TextIOWrapper(content, "utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. If it is UTF-16, save it again as UTF-8.")
    return Source(str(path), text)


def require_writable(path: PathLike | None, suffixes: Collection[str] = ()) -> None:
    """Refuse an output path before the work that would fill it."""
    if path is None:
        return
    file = Path(path)
    if suffixes and file.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if file.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not file.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {file.parent}")
    if not os.access(file.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {file.parent} is read-only")


def make_folder(path: PathLike) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path}: {error.strerror}") from None
    return Path(path)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once the block has filled it."""
    file = Path(path).resolve()
    draft = file.with_name(f".{secrets.token_hex(6)}{file.suffix}")
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        if file.exists():
            draft.chmod(file.stat().st_mode)
        draft.replace(file)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: PathLike, data: object) -> None:
    write_text(path, json.dumps(data, indent=2))

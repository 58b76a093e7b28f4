"""Zip files, unpacked within the limit whatever their headers say."""

import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO

from secateur import limits

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)
MAGIC = b"PK\x03\x04"


def unpack(content: bytes, name: str) -> dict[str, bytes]:
    """Each member by its name. A damaged zip raises one of `DAMAGE`."""
    with zipfile.ZipFile(BytesIO(content)) as archive:
        members = archive.infolist()
        size = sum(max(member.file_size, member.compress_size) for member in members)
        limits.UNPACKED_SIZE.require(size, f"{name} unpacks to {{}}")
        return {member.filename: _read(archive, member) for member in members}


def pack(members: Mapping[str, bytes]) -> bytes:
    """Without compression, as torch and Stable-Baselines3 write theirs."""
    with zipfile.ZipFile(result := BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return result.getvalue()


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # zipfile stops at the stated size only for these methods, and only when it is given that size.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is compressed by a method other than deflate")
    with archive.open(member) as stream:
        return stream.read(member.file_size)

"""A file's bytes, decompressed within the limit, and its text as UTF-8."""

import importlib
import io
import re
import zipfile
from codecs import BOM_UTF8
from pathlib import Path
from typing import IO

from oversmooth_cli.errors import InputError
from oversmooth_cli.limits import LIMITS, check_limit

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
# Real text shrinks about tenfold. Past this ratio a large file is refused early, since the
# slower codecs would take a minute to reach the absolute limit.
GREATEST_RATIO = 200
ALWAYS_ALLOWED_BYTES = 2**27

_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY&SY": "bz2", rb"\xfd7zXZ": "lzma"}
_UNPACK_IT = "If the file is genuine, store it uncompressed."


def read_bytes(path: Path) -> bytes:
    """Compression is known by content, so a wrong or absent suffix does no harm."""
    content = path.read_bytes()
    packed = io.BytesIO(content)
    for magic, codec in _CODECS.items():
        if re.match(magic, content):
            with importlib.import_module(codec).open(packed) as stream:
                return _read_within_limit(stream, path, packed)
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(packed) as archive:
            names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
            if len(names) != 1:
                raise InputError(
                    f"{path} is an archive or a workbook. Unpack it, or save the sheet as CSV."
                )
            with archive.open(names[0]) as member:
                return _read_within_limit(member, path, packed)
    return content


def _read_within_limit(stream: IO[bytes], path: Path, packed: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(2**22):
        content.write(chunk)
        allowed = max(ALWAYS_ALLOWED_BYTES, GREATEST_RATIO * packed.tell())
        allowed = min(allowed, LIMITS["decompressed bytes"])
        if content.tell() > allowed:
            raise InputError(
                f"{path} decompresses past the limit: {LIMITS['decompressed bytes'] // 2**30} GiB, "
                f"or {GREATEST_RATIO} times its size. {_UNPACK_IT}"
            )
    return content.getvalue()


def check_archive(archive: zipfile.ZipFile) -> None:
    """Refuse by the declared sizes, which `zipfile` and torch never read past."""
    packed = [member for member in archive.infolist() if member.compress_type != zipfile.ZIP_STORED]
    check_limit("decompressed bytes", sum(member.file_size for member in packed), _UNPACK_IT)


def as_utf8(
    content: bytes, path: Path, encoding: str | None = None, notes: list[str] | None = None
) -> bytes:
    if encoding:
        content = content.decode(encoding).encode()
    elif not content.isascii():
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        found = "" if decoded.contains_replacement_characters else str(decoded.original_encoding)
        is_known = found.startswith(("utf", "windows-1252"))
        content = str(decoded.unicode_markup).encode() if is_known else b"\0"
        if found == "windows-1252" and notes is not None:
            notes.append(
                f"{path.name} is not Unicode, and was read as Windows-1252. If its letters come "
                "out wrong, name its code page, as in :encoding=cp1251 after the path."
            )
    if b"\0" in content:
        raise InputError(
            f"{path} is not text in a known encoding, nor a graph format that osm reads. "
            f"If it is text, save it as UTF-8 or write {path}:encoding=NAME"
        )
    if content.isascii():
        return content
    # Files that were joined end to end each bring a byte-order mark.
    return content.removeprefix(BOM_UTF8).replace(b"\n" + BOM_UTF8, b"\n")

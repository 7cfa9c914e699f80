"""Datasets in the user's cache, where a folder appears only once it is complete and readable."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.request import urlopen

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.readers.content import check_archive
from oversmooth_cli.limits import check_limit
from oversmooth_cli.progress import progress

TIMEOUT_SECONDS = 20


class DownloadError(Exception):
    """Says why a dataset did not arrive. The caller knows what the user can do instead."""


def download(urls: Sequence[str], folder: Path, read: Callable[[Path], Graph]) -> Graph:
    """Fetch and read a dataset, and keep it as `folder` if that can be written.

    Each process fills a draft of its own and renames it, so processes need no lock.
    """
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        drafts = tempfile.TemporaryDirectory(
            ".part", ".", folder.parent, ignore_cleanup_errors=True
        )
    except OSError:  # A read-only home: the dataset serves this run only.
        drafts = tempfile.TemporaryDirectory(".part", "osm-", ignore_cleanup_errors=True)
    with drafts as scratch:
        draft = Path(scratch) / "raw"
        try:
            draft.mkdir()
            for url in urls:
                _fetch(url, draft / url.rpartition("/")[2])
            graph = read(draft)
        except (OSError, HTTPException, InputError) as error:
            cause = str(getattr(error, "reason", None) or error).partition(". ")[0]
            raise DownloadError(cause.replace(f"{draft}{os.sep}", "")) from error
        _install(draft, folder, read)
    return graph


def _install(draft: Path, folder: Path, read: Callable[[Path], Graph]) -> None:
    try:
        if folder.exists():
            try:
                read(folder)
            except InputError:
                folder.rename(draft.with_name("damaged"))
        draft.rename(folder)
    except OSError:
        pass  # Another process came first, or the cache is read-only. The graph is loaded anyway.


def _fetch(url: str, path: Path) -> None:
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as stream:
        expected = int(response.headers.get("Content-Length") or 0)
        with progress(f"Downloading {path.name}, KiB", expected // 1024 or None) as advance:
            while chunk := response.read(2**16):
                stream.write(chunk)
                check_limit("decompressed bytes", stream.tell())
                advance(len(chunk) // 1024)
        if stream.tell() < expected:
            raise OSError(f"the connection closed before the end of {path.name}")
        stream.flush()
        os.fsync(stream.fileno())
    if path.suffix == ".zip":
        _unpack(path)


def _unpack(path: Path) -> None:
    """Only the members' own names are used, so that none can land outside the folder."""
    with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
        check_archive(archive)
        for member in archive.namelist():
            name = PurePosixPath(member.replace("\\", "/")).name
            if name.endswith(".txt") and not name.startswith("."):
                with archive.open(member) as packed, path.with_name(name).open("wb") as stream:
                    shutil.copyfileobj(packed, stream)
                    stream.flush()
                    os.fsync(stream.fileno())
    path.unlink()

"""Checks that the files a command will write can be written, and are none of its inputs."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

from oversmooth_cli.errors import InputError
from oversmooth_cli.registry import canonical

OUTPUT_OPTIONS = ("out", "plot", "junit")
# Options that may name a folder whose files are read.
FOLDER_OPTIONS = ("graph", "file", "checkpoint", "split")


def check_outputs(options: Mapping[str, Any]) -> None:
    """`options` holds a command's options by their parameters' names. Objects are passed over."""
    outputs = {
        name: Path(options[name]).expanduser() for name in OUTPUT_OPTIONS if options.get(name)
    }
    for name, path in outputs.items():
        _check_writable(name, path)
        if path.exists() and (source := _reader_of(path, options)):
            raise InputError(
                f"--{name} {path} would replace an input, {source}. Name another file."
            )
    for (first, one), (second, other) in combinations(outputs.items(), 2):
        if one.resolve() == other.resolve():
            raise InputError(f"--{first} and --{second} both name {other}. Name two files.")


def _check_writable(name: str, path: Path) -> None:
    try:
        target = Path(os.path.realpath(path))
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "not a regular file"
            raise InputError(f"--{name} {path} is {kind}. Name a file to write.")
        if not target.parent.is_dir():
            raise InputError(f"--{name} {path}: there is no folder {target.parent}. Create it.")
        if target.is_symlink():
            raise InputError(f"--{name} {path} is a loop of links. Name another file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"--{name} {path} is read-only. Name another file.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(
            f"--{name} {path} cannot be written: {error.strerror}. Name another path."
        ) from error


def _reader_of(output: Path, options: Mapping[str, Any]) -> str | None:
    """The input that the existing file `output` is, or is a part of."""
    homes = {output.resolve(), output.parent.resolve() / output.name}
    folders = {folder for home in homes for folder in home.parents}
    for name, value in options.items():
        if name in OUTPUT_OPTIONS:
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            for candidate in filter(None, _paths_in(item)):
                if _same(candidate, output):
                    return str(item)
                if name in FOLDER_OPTIONS and any(_same(candidate, up) for up in folders):
                    return f"part of {item}"
    # The data folder may be the working folder too, so only what datasets consist of is kept.
    data_dir = options.get("data_dir") or os.environ.get("OSM_DATA_DIR")
    if data_dir and any(_same(data_dir, folder) for folder in folders):
        graph = options.get("graph")
        is_named = isinstance(graph, str) and canonical(output.name) == canonical(f"{graph}.npz")
        if is_named or any(home.parent.name == "raw" for home in homes):
            return f"part of {data_dir}"
    return None


def _paths_in(value: Any) -> Iterator[str]:
    """The paths that an option may hold: `FILE`, `FILE:NAME`, `module:NAME`, `key=FILE`."""
    if not isinstance(value, str | Path):
        return
    text = str(value)
    yield text
    for stem in (text[:at] for at, character in enumerate(text) if character == ":"):
        yield stem
        yield stem.replace(".", os.sep) + ".py"
    for pair in text.split(","):
        yield pair.partition("=")[2]


def _same(candidate: str | Path, existing: Path) -> bool:
    try:
        return existing.samefile(os.path.expanduser(candidate))  # noqa: PTH111
    except (OSError, ValueError):
        return False

"""Files that appear whole or not at all, and one message for those that cannot be read."""

import os
import stat
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from oversmooth_cli.errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes replace `path` only once the block ends without an error."""
    try:
        # A device or a pipe has no old content to keep, and must not be replaced by a file.
        is_special = path.exists() and not path.is_file()
        with path.open("wb") if is_special else _draft_of(path.resolve()) as stream:
            yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or name another path."
        ) from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as stream:
            with suppress(OSError):  # There is no old file, or its disk has no permissions.
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a missing, empty or damaged file into one message."""
    try:
        status = path.stat()
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            raise InputError(f"{path} is empty. Save or copy it again.")
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} does not exist. Check the path.") from error
    except (IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. Use a smaller input.") from error
    # Parsers answer damage with errors of every type, KeyError and IndexError among them.
    except Exception as error:
        cause = textwrap.shorten(str(error), 200, placeholder="…") or type(error).__name__
        raise InputError(
            f"Cannot read {path} as {kind}: {cause.rstrip('.')}. "
            "Check that it is whole and of that kind, or save it again."
        ) from error

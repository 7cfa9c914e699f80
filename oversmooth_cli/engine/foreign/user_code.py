"""An exception in a user's code is bad input, and is reported by their file and line."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oversmooth_cli.errors import InputError

_LIBRARIES = ("torch", "torch_geometric", "oversmooth_cli", "importlib", "contextlib")
_LONGEST_MESSAGE = 400


class _OwnError(BaseException):
    """Carries an error of ours through the user's frames, past any `except Exception` in them."""


def is_library_file(filename: str) -> bool:
    path = Path(filename)
    # torch.fx and PyG write code of their own, for to_hetero, `propagate` and `Sequential`.
    if filename.startswith("<eval_with_key") or path.name.startswith("torch_geometric."):
        return True
    files = (getattr(sys.modules.get(name), "__file__", None) for name in _LIBRARIES)
    homes = (Path(file) for file in files if file)
    return filename.startswith("<frozen") or any(
        path == home or (home.stem == "__init__" and home.parent in path.parents) for home in homes
    )


@contextmanager
def user_code(doing: str, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except _OwnError as carrier:
        raise carrier.args[0] from None
    except (Exception, SystemExit) as error:
        text = str(error).strip()[:_LONGEST_MESSAGE].rstrip(".")
        raise InputError(
            f"{doing} failed{_place(error)}: {type(error).__name__}: {text}. {remedy}".strip()
        ) from error


@contextmanager
def own_code() -> Iterator[None]:
    """For our code when the user's calls it: its errors are not to be blamed on them."""
    try:
        yield
    except Exception as error:
        raise _OwnError(error) from None


def _place(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f" at {error.filename}:{error.lineno}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not is_library_file(frame.filename)
    ]
    return f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""

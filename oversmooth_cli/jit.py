"""The one way that loops are compiled."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write

CACHE_LINE = 64


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached on disk, free of the interpreter lock, with NumPy's division rules."""

    def compile_(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # numba raises where it finds no writable folder, and then each run compiles for itself.
        with suppress(RuntimeError):
            cache: Any = _Cache(function)
            cache._cache_file = _CompiledFiles(cache._impl, Path(function.__code__.co_filename))
            compiled._cache = cache
        return compiled

    return compile_


@functools.cache
def _folder_stamp(folder: Path) -> list[tuple[str, int, int]]:
    """A kernel holds the code that it calls, so it is stale once a neighbouring file changes."""
    files = [(path.name, path.stat()) for path in sorted(folder.glob("*.py"))]
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, target: Any) -> Any:
        """numba's own first loads its whole compiler, and with it SciPy: a fifth of a second."""
        rtsys.initialize(target)
        return self._load_overload(signature, target)


class _CompiledFiles:
    """One checksummed file a signature, in place of numba's index of numbered files.

    That index fails on damage or a full disk, and two processes that compile different
    signatures at once can take the same number and later load each other's code.
    """

    def __init__(self, cache: Any, source: Path) -> None:
        self.prefix = Path(cache.locator.get_cache_path(), cache.filename_base)
        self.stamp = repr((numba.__version__, _folder_stamp(source.parent))).encode()

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:32] == self._checksum(content[32:]):
                return pickle.loads(content[32:])
        return None

    def save(self, key: Any, compiled: Any) -> None:
        content = dumps(compiled)
        with suppress(InputError), atomic_write(self._path(key)) as stream:
            stream.write(self._checksum(content) + content)

    def _path(self, key: Any) -> Path:
        return Path(f"{self.prefix}.{hashlib.sha256(repr(key).encode()).hexdigest()[:20]}.nbc")

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self.stamp + content).digest()

"""A user's model as text: its file and the local files that it imports.

The text tells an edited model from a stored one, and travels to workers that share no disk.
"""

import ast
import hashlib
import importlib.util
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

INSTALLED = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class SourceFile:
    origin: Path
    # Where it stands when all the folders that imports search are laid over each other.
    place: PurePosixPath
    text: bytes


@dataclass(frozen=True)
class ModelSource:
    spec: str  # with an absolute path
    roots: tuple[Path, ...]
    files: tuple[SourceFile, ...]  # the model's own first; none for an installed package
    digest: str

    @classmethod
    def read(cls, spec: str) -> Self:
        """`spec` has been imported, so its file exists."""
        location, _, name = spec.rpartition(":")
        if location.endswith(".py"):
            path = Path(location).expanduser().resolve()
            spec = f"{path}:{name}"
        else:
            module = importlib.util.find_spec(location)
            path = Path(module.origin if module and module.origin else location)
        root = path.parent
        while (root / "__init__.py").is_file() and root != root.parent:
            root = root.parent
        if not location.endswith(".py"):
            root = path.parents[location.count(".") + (path.stem == "__init__")]
        place = PurePosixPath(path.relative_to(root).as_posix())
        if INSTALLED & set(root.parts):
            package = root / place.parts[0]
            paths = sorted(package.rglob("*.py")) if package.is_dir() else [path]
            return cls(spec, (), (), _digest([each.read_bytes() for each in paths]))
        roots = {path.parent: place.parent, root: PurePosixPath(), Path.cwd(): PurePosixPath()}
        roots |= {folder: PurePosixPath() for folder in _own_folders() if folder not in roots}
        files = _with_imports(SourceFile(path, place, path.read_bytes()), roots)
        return cls(spec, (root, Path.cwd()), files, _digest([file.text for file in files]))

    @contextmanager
    def importable(self) -> Iterator[str]:
        """Yield a spec for this very text: the user's files if unchanged, or else a copy."""
        if all(f.origin.is_file() and f.origin.read_bytes() == f.text for f in self.files):
            sys.path.extend(str(root) for root in self.roots if str(root) not in sys.path)
            yield self.spec
            return
        location, _, name = self.spec.rpartition(":")
        with tempfile.TemporaryDirectory(prefix="osm-model-") as folder:
            for file in reversed(self.files):
                Path(folder, file.place).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, file.place).write_bytes(file.text)
            copy = Path(folder, self.files[0].place)
            searched = [str(copy.parent), folder] if location.endswith(".py") else [folder]
            sys.path[:0] = searched
            try:
                yield f"{copy}:{name}" if location.endswith(".py") else self.spec
            finally:
                for entry in searched:
                    sys.path.remove(entry)


def _own_folders() -> list[Path]:
    """What PYTHONPATH and the like add to the search path, besides Python and osm themselves."""
    folders = [Path(entry).resolve() for entry in sys.path]
    python = Path(sys.base_prefix).resolve() / "lib"
    return [f for f in folders if not INSTALLED & set(f.parts) and not f.is_relative_to(python)]


def _with_imports(first: SourceFile, roots: dict[Path, PurePosixPath]) -> tuple[SourceFile, ...]:
    files, seen = [first], {first.place}
    for file in files:
        for module in _imported_names(file):
            for root, prefix in roots.items():
                found = [place for place in _places(module) if (root / place).is_file()]
                for place in found:
                    if prefix / place not in seen:
                        seen.add(prefix / place)
                        text = (root / place).read_bytes()
                        files.append(SourceFile(root / place, prefix / place, text))
                if found:
                    break
    return tuple(files)


def _imported_names(file: SourceFile) -> Iterator[tuple[str, ...]]:
    """Every module that the file may import, at any depth of its code, and its own package."""
    package = file.place.parent.parts
    yield package
    try:
        tree = ast.parse(file.text)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            module = tuple(node.module.split(".")) if node.module else ()
            yield from ((*start, *module, alias.name) for alias in node.names)


def _places(module: tuple[str, ...]) -> Iterator[PurePosixPath]:
    """The files that importing `module` may run."""
    if module[:1] != ("oversmooth_cli",):
        for end in range(1, len(module) + 1):
            yield PurePosixPath(*module[:end], "__init__.py")
            yield PurePosixPath(*module[: end - 1], f"{module[end - 1]}.py")


def _digest(texts: list[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(text).digest() for text in texts)).hexdigest()

"""The `FILE:key=value,...` form, which gives a file's reader its options."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike, environ, fspath
from os.path import exists, expanduser
from pathlib import Path
from typing import Any, Self, TypeVar

from oversmooth_cli.errors import InputError
from oversmooth_cli.registry import parse_spec, typed_options, write_spec

Options = TypeVar("Options")


@dataclass(frozen=True)
class Source:
    path: Path
    given: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str | Path) -> Self:
        """A path that exists is taken whole, whatever colons it holds."""
        whole = expanduser(text)  # noqa: PTH111 - Path's methods raise on odd names
        head, colon, tail = whole.rpartition(":")
        if colon and "=" in tail and not exists(whole):  # noqa: PTH110
            return cls(Path(head), parse_spec(f"{Path(head).name.replace(':', '')}:{tail}")[1])
        return cls(Path(whole))

    def options(self, kind: Callable[..., Options]) -> Options:
        return kind(**typed_options(self.path.name, self.given, kind))

    def spelled(self, options: str) -> str:
        """What to type in order to add `options`."""
        return write_spec(self.path, {**self.given, **parse_spec(f":{options}")[1]})

    def ambiguous(self, cause: str, *choices: str) -> InputError:
        remedy = " or ".join(self.spelled(choice) for choice in choices)
        joint = ", write" if re.search(r"\. (If|Unless) [^.,]*$", cause) else ". Write"
        return InputError(f"{self.path}: {cause}{joint} {remedy}")


def as_options(given: Mapping[str, Any]) -> dict[str, str | None]:
    """The sources as a command would name them: None for an object, and for the default folder."""
    texts = {key: fspath(v) if isinstance(v, str | PathLike) else None for key, v in given.items()}
    return texts | {"data_dir": None} if texts["data_dir"] == environ.get("OSM_DATA_DIR") else texts

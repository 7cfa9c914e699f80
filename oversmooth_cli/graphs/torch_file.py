"""The one way that a torch file is read: no code from it runs."""

from pathlib import Path
from typing import Any

from oversmooth_cli.files import reading


def load_torch_file(path: Path) -> Any:
    import torch

    with reading(path, "a torch file"):
        return torch.load(path, map_location="cpu", weights_only=True)

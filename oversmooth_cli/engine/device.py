"""The device that `--device` names."""

import torch

from oversmooth_cli.errors import InputError


def resolve_device(name: str | torch.device | None) -> torch.device:
    try:
        device = torch.device(str(name or "cpu").lower())
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"Unknown device {name!r}. Use --device cpu, cuda or cuda:N.")
    if device.type == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count()
    if not count:
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"--device {name}: torch {torch.__version__} {cause}. Use --device cpu.")
    if (device.index or 0) >= count:
        raise InputError(f"--device {name}: the GPUs here are cuda:0 to cuda:{count - 1}. Use one.")
    return device

"""Sizes past which input is refused before anything is allocated for it."""

from oversmooth_cli.errors import InputError

LIMITS = {
    "nodes": 50_000_000,
    "edges": 500_000_000,
    "feature values": 4_000_000_000,
    "columns": 200_000,
    "depth": 100_000,
    "width": 16_384,
    "seeds": 10_000,
    "decompressed bytes": 3 * 2**30,
}


def check_limit(quantity: str, value: int, remedy: str = "Use a smaller input.") -> None:
    if value > LIMITS[quantity]:
        shown = f"{value:,}" if value < 10**30 else "more than 1e30"
        raise InputError(f"{quantity}: {shown} is past the limit of {LIMITS[quantity]:,}. {remedy}")

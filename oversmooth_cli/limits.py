"""Sizes past which input is refused before anything is allocated for it."""

from oversmooth_cli.errors import InputError

LIMITS = {
    "nodes": 50_000_000,
    "edges": 500_000_000,
    "feature values": 4_000_000_000,
    "depth": 100_000,
    "width": 16_384,
    "seeds": 10_000,
    "decompressed bytes": 16 * 2**30,
}


def check_limit(quantity: str, value: int) -> None:
    if value > LIMITS[quantity]:
        raise InputError(
            f"{quantity}: {value:,} is past the limit of {LIMITS[quantity]:,}. Use a smaller input."
        )

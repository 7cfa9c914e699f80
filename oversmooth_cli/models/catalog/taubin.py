"""A Laplacian pass with λ > 0, then one with μ < 0, where 1/λ + 1/μ is the pass band."""

from typing import Annotated

from oversmooth_cli.models.catalog.laplacian import Smoothing
from oversmooth_cli.models.step import Slot
from oversmooth_cli.registry import Bounds


class Taubin(Smoothing):
    citation = "Taubin 1995"

    def __init__(
        self,
        slot: Slot,
        *,
        lambda_: Annotated[float, Bounds(0.001, 1)] = 0.6307,
        pass_band: Annotated[float, Bounds(0, 0.999)] = 0.1,
        weights: bool = False,
    ) -> None:
        super().__init__(slot, (lambda_, 1 / (pass_band - 1 / lambda_)), weights)


STEP = Taubin

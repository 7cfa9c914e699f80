"""GCN steps, with all their states concatenated or max-pooled for the head."""

from typing import Literal

from oversmooth_cli.models.catalog.gcn import GCN
from oversmooth_cli.models.step import Slot


class JKNet(GCN):
    citation = "Xu et al. 2018"

    def __init__(self, slot: Slot, *, jump: Literal["concat", "max"] = "concat") -> None:
        super().__init__(slot)
        self.jump = jump


STEP = JKNet

"""The built-in networks and their one depth loop."""

from typing import TYPE_CHECKING

from oversmooth_cli.registry import Registry

if TYPE_CHECKING:
    from oversmooth_cli.models.step import Step

MODELS: "Registry[type[Step]]" = Registry(
    "model", "oversmooth_cli.models.catalog", "STEP", "oversmooth_cli.models"
)

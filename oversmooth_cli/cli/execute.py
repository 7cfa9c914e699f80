"""What happens around every command: checks first, then the work, the gates and the output."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from oversmooth_cli.cli.common import Common
from oversmooth_cli.cli.outputs import check_outputs
from oversmooth_cli.cli.threads import limit_threads
from oversmooth_cli.formats import FORMATS, render
from oversmooth_cli.registry import choose
from oversmooth_cli.report import Report


def execute(work: Callable[..., Report], common: Common, options: dict[str, Any]) -> int:
    format = choose("format", common.format, FORMATS)
    check_outputs(vars(common) | options)
    with limit_threads(common.threads), redirect_stdout(sys.stderr):
        report = work(common, **options)
    sys.stdout.write(render(report, format))
    return 0

"""The results as a Markdown table, from the worst ratio against its target to the best."""

import math
from typing import Any

Result = dict[str, Any]

_COLUMNS = {
    "Job": "---",
    "Input": "---",
    "Peer": "---",
    "Ours": "--:",
    "Peer's": "--:",
    "Ratio": "--:",
    "Target": "--:",
    "MiB, ours": "--:",
    "MiB, peer": "--:",
    "Remarks": "---",
}


def markdown(results: list[Result]) -> str:
    rows = [list(_COLUMNS), list(_COLUMNS.values())]
    rows += [_cells(result) for result in sorted(results, key=_standing)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def is_broken(result: Result) -> bool:
    return "failed" in result or result.get("agrees") is False


def ratio(result: Result) -> float | None:
    if "peer" not in result:
        return None
    return float(result["peer"]["seconds"] / result["ours"]["seconds"])


def _standing(result: Result) -> float:
    if is_broken(result):
        return 0.0
    return (ratio(result) or math.inf) / result["target"]


def _cells(result: Result) -> list[str]:
    sides = [result.get("ours", {}), result.get("peer", {})]
    speedup = ratio(result)
    return [
        result["job"],
        f"{result['input']} ({result['size']})",
        result["peer_name"],
        *(_duration(side["seconds"]) if side else "" for side in sides),
        "" if speedup is None else f"{_figure(speedup)}×",
        "" if speedup is None else f"{result['target']:g}×",
        *("" if side.get("peak_mib") is None else f"{side['peak_mib']:,.0f}" for side in sides),
        "; ".join(_remarks(result)),
    ]


def _remarks(result: Result) -> list[str]:
    if "ours" not in result:
        return [f"{kind}: {result[kind]}" for kind in ("failed", "skipped") if kind in result]
    share = result.get("peer", {}).get("share", 1)
    limit = result["memory_target_mib"]
    over_limit = limit is not None and (result["ours"]["peak_mib"] or 0) > limit
    remarks = {
        "**results differ**": result["agrees"] is False,
        "**missed**": (ratio(result) or math.inf) < result["target"],
        f"{'**over**' if over_limit else 'within'} {limit or 0:,.0f} MiB": limit is not None,
        "same result": result["agrees"] is True,
        f"peer timed on {_figure(100 * share)}%": share != 1,
    }
    return [remark for remark, applies in remarks.items() if applies]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def _duration(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(1000 * seconds)} ms"

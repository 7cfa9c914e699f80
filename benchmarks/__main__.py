"""Time every job beside its peer, and rank the ratios from the worst against its target."""

import argparse
import importlib
import json
import os
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import Case, UnavailableError, run_case
from benchmarks.ranking import Result, is_broken, markdown, ratio

THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA", "RAYON")


def areas() -> list[str]:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    return [module.stem for module in modules if "\ndef cases(" in module.read_text()]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("areas", nargs="*", metavar="AREA", help=f"of {', '.join(areas())}; by default all")
    add(
        "-k", dest="words", default="", help="only cases whose job, input, size and peer hold these"
    )
    add("--heavy", action="store_true", help="also the cases that take minutes or gigabytes")
    add("--threads", type=int, default=os.cpu_count(), help="for both sides (default: every core)")
    add("--budget", type=float, default=0.5, help="seconds of repeats for each side (default: 0.5)")
    add(
        "--results", type=Path, help="a JSON file that keeps results; a rerun case replaces its own"
    )
    add("--show", action="store_true", help="print the stored results, and run nothing")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(areas()):
        parser.error(f"no area {', '.join(unknown)}; choose from {', '.join(areas())}")
    return options


def run_area(area: str, options: argparse.Namespace) -> list[Result]:
    results = []
    for case in importlib.import_module(f"benchmarks.{area}").cases():
        title = f"{case.job}, {case.input} ({case.size}) against {case.peer}"
        wanted = all(word in title.lower() for word in options.words.lower().split())
        if wanted and (options.heavy or not case.heavy):
            start = time.monotonic()
            result = {"area": area, "threads": options.threads, **measure(case, options.budget)}
            outcome = f"{ratio(result):.2f}×" if "peer" in result else "no ratio"
            print(f"{title}: {outcome} [{time.monotonic() - start:.0f} s]", file=sys.stderr)
            results.append(result)
    return results


def measure(case: Case, budget_seconds: float) -> Result:
    fields = ("job", "input", "size", "target", "memory_target_mib")
    result = {name: getattr(case, name) for name in fields} | {"peer_name": case.peer}
    try:
        return result | run_case(case, budget_seconds)
    except (ImportError, UnavailableError) as error:
        return result | {"skipped": str(error).splitlines()[0]}
    except Exception as error:
        traceback.print_exc()
        return result | {"failed": type(error).__name__}


def merged(old: list[Result], new: list[Result]) -> list[Result]:
    identity = ("area", "job", "input", "peer_name")
    return list({tuple(row[key] for key in identity): row for row in [*old, *new]}.values())


def main() -> int:
    options = parse_options()
    os.environ.update({f"{name}_NUM_THREADS": str(options.threads) for name in THREAD_VARIABLES})
    stored = options.results
    results = json.loads(stored.read_text()) if stored and stored.exists() else []
    for area in [] if options.show else options.areas or areas():
        # A fresh process for each area, so that none inherits another's memory or imports.
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            runner = importlib.import_module("benchmarks.__main__").run_area
            results = merged(results, pool.submit(runner, area, options).result())
        if stored:
            stored.write_text(json.dumps(results, indent=1))
    print(markdown(results))
    threads = " or ".join(sorted({str(result["threads"]) for result in results}))
    print(f"\nThreads for each side: {threads}. The ratio is the peer's median time over ours.")
    return int(any(map(is_broken, results)))


if __name__ == "__main__":
    sys.exit(main())

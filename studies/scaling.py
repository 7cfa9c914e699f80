"""Does ten times the input cost each command about ten times the time and memory?

    python -m studies.scaling --nodes 10000

Each command runs as a process on a block model in a file, at a tiny size, at `--nodes`, and at ten
times that. The tiny run's cost, which is imports, is taken off the other two. Time is CPU time on
one thread, so that other work on the machine matters little.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMANDS = {
    "synthetic": "synthetic --depth 20 --seeds 1",
    "train": "train --depth 4 --epochs 20 --patience 0 --out {model}",
    "measure": "measure {model}",
    "rewire": "rewire",
    "rewire, Ollivier and SDRF": "rewire --curvature ollivier --method sdrf",
    "receptive-field": "receptive-field",
    "receptive-field, with a model": "receptive-field --depth 4 --checkpoint {model}",
}
TINY = 300
# Costs under these are lost in the noise of imports, so no ratio is taken against less.
LEAST_SECONDS, LEAST_MIB = 0.5, 20
# Sorting and cache misses add to the tenfold of a linear job; a quadratic one gives 100.
MOST_GROWTH = 20

# In a process of its own, since children would inherit this one's peak memory.
WRITE = """
import sys, numpy as np
from oversmooth_cli.graphs.load import load_graph
graph = load_graph(f"sbm:n={sys.argv[1]},features=32")
np.savetxt("edges.csv", graph.adjacency.edges.T, "%d", ",")
np.save("features.npy", graph.features)
np.save("labels.npy", graph.labels)
"""
INPUTS = "--graph edges.csv --features features.npy --labels labels.npy --threads 1 --format json"


def cost(command: str, folder: Path) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    arguments = f"{command.format(model='model.pt')} {INPUTS}".split()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "oversmooth_cli", *arguments],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"osm {' '.join(arguments)} failed:\n{log.read()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS, metavar="NAME")
    options = parser.parse_args()
    sizes = (TINY, options.nodes, 10 * options.nodes)
    print(f"| Command | CPU s at {sizes[1]:,} | at {sizes[2]:,} | Growth | MiB | MiB | Growth |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in sizes]
        for folder in folders:
            folder.mkdir()
            subprocess.run([sys.executable, "-c", WRITE, folder.name], cwd=folder, check=True)
        for name in options.only:
            cost(COMMANDS[name], folders[0])  # Compiles the kernels.
            costs = [cost(COMMANDS[name], folder) for folder in folders]
            cells = []
            for (tiny, small, large), least in zip(
                zip(*costs, strict=True), (LEAST_SECONDS, LEAST_MIB), strict=True
            ):
                growth = (large - tiny) / max(small - tiny, least)
                worst = max(worst, growth)
                cells += [f"{small - tiny:.1f}", f"{large - tiny:.1f}", f"{growth:.1f}×"]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())

"""Training accuracy on NeighborsMatch by radius, with and without a fully-adjacent last step.

    python -m studies.neighbors_match FOLDER

Radius 2 runs as published. Larger radii are cut down for a CPU. Stop at any time: the same command
goes on from there.
"""

import argparse

from oversmooth_cli.progress import silence_progress
from oversmooth_cli.workflows.train import train

MODELS = ("gcn", "gin", "gat:heads=4", "ggnn", "gatv2:heads=4")
COLUMNS = [(2, "none"), *((r, way) for r in (3, 4) for way in ("none", "fully-adjacent"))]
REDUCED = {"epochs": 100, "lr": 0.003, "batch_size": 128}


def training_accuracy(model: str, radius: int, rewire: str, folder: str) -> float:
    graph = f"neighbors-match:radius={radius}" + (",trees=8000,scale=7" if radius > 2 else "")
    settings = REDUCED if radius > 2 else {}
    report = train(graph, model=model, rewire=rewire, run_dir=folder, metrics="norm", **settings)
    return report.tables["runs"].rows[0]["train_accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    titles = [f"r = {radius}" + (" + FA" if way != "none" else "") for radius, way in COLUMNS]
    print("| Model |", " | ".join(titles), "|\n|---|" + "--:|" * len(titles))
    for model in MODELS:
        cells = [f"{training_accuracy(model, *column, folder):.2f}" for column in COLUMNS]
        print(f"| `{model}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    with silence_progress():
        main()

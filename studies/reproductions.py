"""Run the published experiments through `osm train`, and fill in docs/reproduced-results.md.

    python studies/reproductions.py FOLDER --splits DIR     run, then write the tables
    python studies/reproductions.py FOLDER --tables-only    write the tables from FOLDER

Every cell is covered once before any gets more seeds. Stop at any time: the same command goes on
from there, and the tables show the largest sweep of each experiment that has finished.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "reproduced-results.md"
DEPTHS = (2, 4, 8, 16, 32, 64)
POSITION = "--depth 2,4,8,16,32,64 --width 32 --epochs 500 --lr 0.001 --weight-decay 0 --bias"
REMEDIES = {"GCN": "gcn", "PairNorm": "gcn:norm=pairnorm", "GCNII": "gcnii", "G²": "g2"}
# The methods as their authors run them, free to join components.
REWIRINGS = {
    "GCN": "none",
    "BORF": "borf:batches=10,add=4,remove=2,keep-components=false",
    "EGP": "egp:keep-components=false",
}
ERRICA_SPLITS = {"PROTEINS": "PROTEINS_full_splits.json", "ENZYMES": "ENZYMES_splits.json"}

# Zhang et al. 2025, Table 1: accuracy at 24 layers over that at 2.
ZHANG = {
    "GCN, LeakyReLU": ("gcn:act=leaky-relu", 0.2406),
    "GCN, tanh": ("gcn:act=tanh", 0.1937),
    "GCN + bias, LeakyReLU": ("gcn:act=leaky-relu,bias=true", 0.2547),
    "GCN + bias, tanh": ("gcn:act=tanh,bias=true", 0.1995),
    "GCN + LayerNorm, LeakyReLU": ("gcn:act=leaky-relu,norm=layernorm", 0.1825),
    "GCN + LayerNorm, tanh": ("gcn:act=tanh,norm=layernorm", 0.1807),
    "GAT, LeakyReLU": ("gat:act=leaky-relu", 0.2534),
    "GAT, tanh": ("gat:act=tanh", 0.1418),
}
# The paper mentions neither weight decay nor a choice of epoch. The other two show what each does.
ZHANG_RULES = {
    "zhang": "--weight-decay 0 --select last",
    "zhang-best": "--weight-decay 0 --select score",
    "zhang-decay": "--weight-decay 5e-4 --select last",
}
ZHANG_METRICS = ("dirichlet", "dirichlet_norm", "mu", "mu_norm", "norm")

# The position paper's Tables 1 to 3: test accuracy in % at each of DEPTHS.
PUBLISHED = {
    "Cora": {
        "GCN": (85.3, 85.3, 80.6, 60.9, 30.4, 15.7),
        "PairNorm": (83.4, 83.7, 83.1, 65.1, 26.0, 19.2),
        "GCNII": (86.2, 87.0, 87.4, 87.4, 87.3, 87.1),
        "G²": (72.3, 70.8, 71.4, 72.1, 70.6, 70.8),
        "BORF": (85.0, 85.0, 80.5, 68.7, 58.6, 25.6),
        "EGP": (85.4, 73.6, 27.2, 21.4, 13.3, 15.4),
    },
    "CiteSeer": {
        "GCN": (78.3, 76.3, 68.7, 35.7, 20.7, 18.4),
        "PairNorm": (76.4, 71.6, 54.2, 31.9, 22.5, 21.4),
        "GCNII": (79.1, 79.3, 79.0, 79.1, 79.2, 79.2),
        "G²": (59.8, 61.2, 61.8, 63.9, 64.5, 64.6),
        "BORF": (78.5, 76.5, 73.0, 67.6, 62.4, 21.2),
        "EGP": (78.4, 65.6, 27.8, 16.3, 14.3, 14.1),
    },
    "PubMed": {
        "GCN": (86.6, 86.4, 84.6, 84.1, 49.5, 36.0),
        "PairNorm": (88.3, 87.4, 84.7, 84.1, 82.9, 72.6),
        "GCNII": (84.4, 85.4, 84.7, 83.8, 84.1, 78.3),
        "G²": (74.3, 77.8, 79.0, 70.6, 73.6, 78.3),
        "BORF": (84.9, 85.2, 84.1, 81.9, 72.8, 37.6),
        "EGP": (86.6, 86.4, 71.1, 42.0, 36.6, 37.2),
    },
    "PROTEINS": {
        "GCN": (70.2, 74.2, 76.1, 75.8, 62.1, 58.6),
        "BORF": (73.6, 65.0, 60.2, 60.9, 59.4, 60.3),
        "EGP": (69.6, 66.7, 63.6, 64.5, 62.3, 64.6),
    },
    "ENZYMES": {
        "GCN": (43.7, 44.2, 38.3, 34.9, 32.2, 19.8),
        "BORF": (46.6, 43.1, 35.9, 33.4, 23.6, 21.4),
        "EGP": (42.2, 43.5, 38.3, 34.9, 32.2, 21.7),
    },
    "MUTAG": {
        "GCN": (76.4, 79.1, 79.8, 81.5, 76.8, 68.8),
        "BORF": (71.8, 77.6, 70.2, 69.0, 66.5, 68.1),
        "EGP": (73.4, 76.2, 76.6, 72.2, 70.6, 71.0),
    },
}
POSITION_TABLES = {
    "table1": ("Cora", "CiteSeer", "PubMed"),
    "table2": ("Cora", "CiteSeer", "PubMed"),
    "table3": ("PROTEINS", "ENZYMES", "MUTAG"),
}

# Each round's experiments, cheapest first, with their --seeds. On ten folds each seed takes the
# next fold, so 30 is the whole protocol of Errica et al.
ROUNDS = [
    {"zhang": 1, "table1-Cora": 1, "table2-Cora": 1, "table3-MUTAG": 1, "gcnii": 2},
    {"table1-CiteSeer": 1, "table2-CiteSeer": 1, "table3-ENZYMES": 1, "table3-PROTEINS": 1},
    {"table2-PubMed": 1, "table1-PubMed": 1, "zhang-best": 1, "zhang-decay": 1},
    {"zhang": 5, "table3-MUTAG": 3, "table1-Cora": 3, "table2-Cora": 3, "gcnii": 3},
    {"table1-CiteSeer": 3, "table2-CiteSeer": 3, "table3-MUTAG": 10},
    {"zhang-best": 5, "zhang-decay": 5, "table3-ENZYMES": 3, "table3-PROTEINS": 3},
    {"gcnii": 10, "table3-ENZYMES": 10, "table3-PROTEINS": 10},
    {"table2-PubMed": 3, "table1-PubMed": 3},
    {f"table3-{name}": 30 for name in POSITION_TABLES["table3"]},
]


def options_of(experiment: str) -> str:
    if experiment.startswith("zhang"):
        models = " ".join(f"--model {spec}" for spec, _ in ZHANG.values())
        return (
            f"--graph cora {models} --no-bias --depth 2,24 --patience 0 {ZHANG_RULES[experiment]}"
        )
    if experiment == "gcnii":
        return (
            "--graph cora --model gcnii:alpha=0.1,lambda=0.5 --depth 64 --width 64 --dropout 0.6 "
            "--normalize-features --lr 0.01 --weight-decay 5e-4 --step-weight-decay 0.01 "
            "--epochs 1500 --patience 100 --select loss"
        )
    table, dataset = experiment.split("-")
    option, rows = ("--model", REMEDIES) if table == "table1" else ("--rewire", REWIRINGS)
    split = ERRICA_SPLITS.get(dataset, "folds" if table == "table3" else "random")
    grid = " ".join(f"{option} {spec}" for spec in rows.values())
    return f"--graph {dataset.lower()} --split {split} {grid} {POSITION}"


def run(experiment: str, seeds: int, folder: Path, splits: Path, jobs: int) -> None:
    record = folder / f"{experiment}.json"
    if record.exists() and json.loads(record.read_text())["seeds"] >= seeds:
        return
    options = f"{options_of(experiment)} --seeds {seeds}"
    print(f"osm train {options}", file=sys.stderr, flush=True)
    words = [str(splits / w) if w in ERRICA_SPLITS.values() else w for w in shlex.split(options)]
    words += ["--run-dir", str(folder), "--jobs", str(jobs), "--threads", "1", "--format", "json"]
    command = [sys.executable, "-m", "oversmooth_cli", "train", *words]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode or (report := json.loads(done.stdout))["summary"].get("failed_runs"):
        print(f"{experiment} failed, and is left as it was.", file=sys.stderr)
        return
    record.write_text(json.dumps({"options": options, "seeds": seeds, "report": report}))


def markdown(head: list[str], rows: list[list[str]], texts: int = 1) -> str:
    """The first `texts` columns hold names, and the rest figures."""
    rule = ["---"] * texts + ["--:"] * (len(head) - texts)
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *rows])


def commands(records: list[dict]) -> str:
    # An option stays on one line with its value.
    lines = [re.sub(r" (?!--)", "\0", f"osm train {record['options']}") for record in records]
    wrapped = [" \\\n  ".join(textwrap.wrap(x, 92, break_on_hyphens=False)) for x in lines]
    return "```bash\n" + "\n".join(wrapped).replace("\0", " ") + "\n```"


def percent(cell: dict) -> str:
    deviation = cell.get("test_accuracy_std")
    spread = "" if deviation is None else f" ± {100 * deviation:.1f}"
    return f"{100 * cell['test_accuracy']:.1f}{spread}"


def cells_of(record: dict, column: str, value: str) -> list[dict]:
    return [cell for cell in record["report"]["tables"]["depths"] if cell[column] == value]


def zhang_section(record: dict) -> str:
    scores, energies = [], []
    for name, (spec, published) in ZHANG.items():
        shallow, deep = cells_of(record, "model", spec)
        ratio = deep["test_accuracy"] / shallow["test_accuracy"]
        ranks = [
            "n/a" if cell["erank"] is None else f"{cell['erank']:.2f}" for cell in (shallow, deep)
        ]
        scores.append([name, percent(shallow), percent(deep), f"{ratio:.2f}", f"{published:.2f}"])
        scores[-1] += ranks
        changes = [None if deep[key] is None else deep[key] / shallow[key] for key in ZHANG_METRICS]
        energies.append([name, *("n/a" if each is None else f"{each:.2g}" for each in changes)])
    head = [
        "Model",
        "2 layers",
        "24 layers",
        "Ratio",
        "Published ratio",
        "`erank`, 2",
        "`erank`, 24",
    ]
    parts = [
        commands([record]),
        markdown(head, scores),
        "Each metric's median at 24 layers over its median at 2:",
        markdown(["Model", *(f"`{key}`" for key in ZHANG_METRICS)], energies),
    ]
    return "\n\n".join(parts)


def zhang_rules_section(records: dict[str, dict]) -> str:
    rows = []
    for name, rules in ZHANG_RULES.items():
        pairs = [cells_of(records[name], "model", spec) for spec, _ in ZHANG.values()]
        ratios = [deep["test_accuracy"] / shallow["test_accuracy"] for shallow, deep in pairs]
        rows.append([f"`{rules}`", str(records[name]["seeds"]), *(f"{r:.2f}" for r in ratios)])
    return markdown(["Options", "Seeds", *(f"Row {n + 1}" for n in range(len(ZHANG)))], rows)


def gcnii_section(record: dict) -> str:
    report = record["report"]
    epochs = ", ".join(str(run["epochs"]) for run in report["tables"]["runs"])
    row = [percent(report["summary"]), "85.5 ± 0.5", str(record["seeds"]), epochs]
    table = markdown(["Ours", "Published", "Seeds", "Epochs until stopping"], [row], texts=0)
    return f"{commands([record])}\n\n{table}"


def position_section(table: str, records: dict[str, dict]) -> str:
    column, specs = ("model", REMEDIES) if table == "table1" else ("rewire", REWIRINGS)
    rows = []
    for dataset, record in records.items():
        for name, spec in specs.items():
            pairs = zip(cells_of(record, column, spec), PUBLISHED[dataset][name], strict=True)
            figures = [f"{percent(cell)} ({published})" for cell, published in pairs]
            rows.append([dataset, name, str(record["seeds"]), *figures])
    head = ["Dataset", "Model", "Runs", *(f"{depth} layers" for depth in DEPTHS)]
    return f"{commands(list(records.values()))}\n\n{markdown(head, rows, texts=2)}"


def write_tables(folder: Path) -> None:
    records = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    writers = {"zhang": zhang_section, "gcnii": gcnii_section}
    sections = {name: write(records[name]) for name, write in writers.items() if name in records}
    if set(ZHANG_RULES) <= set(records):
        sections["zhang-rules"] = zhang_rules_section(records)
    for table, datasets in POSITION_TABLES.items():
        done = {name: records[key] for name in datasets if (key := f"{table}-{name}") in records}
        missing = [name for name in datasets if name not in done]
        if done:
            sections[table] = position_section(table, done)
            sections[table] += f"\n\nNot run: {', '.join(missing)}." if missing else ""
    page = PAGE.read_text()
    for name, text in sections.items():
        start, end = f"<!-- {name} -->", f"<!-- end {name} -->"
        page = f"{page[: page.index(start)]}{start}\n{text}\n{page[page.index(end) :]}"
    PAGE.write_text(page)


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("folder", type=Path, help="keeps the runs and their reports")
    parser.add_argument("--splits", type=Path, default=Path(), help="holds Errica's split files")
    parser.add_argument(
        "--only", default="", help="a pattern for experiments, such as table1|gcnii"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--tables-only", action="store_true")
    options = parser.parse_args()
    for experiments in [] if options.tables_only else ROUNDS:
        for experiment, seeds in experiments.items():
            if re.search(options.only, experiment):
                run(experiment, seeds, options.folder, options.splits, options.jobs)
    write_tables(options.folder)


if __name__ == "__main__":
    main()

"""Public datasets by name: where they lie, where they come from, and how they are read."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from oversmooth_cli.errors import InputError
from oversmooth_cli.files import reading
from oversmooth_cli.graphs.assemble import Direction, noted
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.graphs.source import Source
from oversmooth_cli.registry import canonical, parse_spec, typed_options

PLANETOID = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}
HETEROPHILOUS = {
    name: name.replace("-", "_")
    for name in ("roman-empire", "amazon-ratings", "minesweeper", "tolokers", "questions")
}
HETEROPHILOUS |= {name: name for name in ("texas", "cornell", "wisconsin", "actor")}
HETEROPHILOUS |= {name: f"{name}_filtered" for name in ("chameleon", "squirrel")}
_TU_NAMES = "MUTAG ENZYMES PROTEINS PROTEINS_full DD NCI1 NCI109 PTC_MR COLLAB IMDB-BINARY "
_TU_NAMES += "IMDB-MULTI REDDIT-BINARY REDDIT-MULTI-5K"
TU = {canonical(name): name for name in _TU_NAMES.split()}
NAMES = (*PLANETOID, *HETEROPHILOUS, *TU)

# The addresses that PyG's loaders use.
URLS = {
    "planetoid": "https://github.com/kimiyoung/planetoid/raw/master/data",
    "heterophilous": "https://github.com/yandex-research/heterophilous-graphs/raw/main/data",
    "tu": "https://www.chrsmrrs.com/graphkerneldatasets",
}


@dataclass(frozen=True)
class _Dataset:
    folder: str
    files: list[str]
    urls: list[str]
    read: Callable[[Path], Graph]


def is_dataset(spec: str) -> bool:
    return canonical(spec.partition(":")[0]) in (*NAMES, "tu")


def load_dataset(spec: str, data_dir: str | Path | None) -> Graph:
    """From the data folder, which is never written to, or else from the user's cache."""
    is_tu = canonical(spec.partition(":")[0]) == "tu"
    name, options = parse_spec(spec.partition(":")[2] if is_tu else spec)
    key = canonical(name)
    chosen = data_dir or os.environ.get("OSM_DATA_DIR")
    root = Path(chosen).expanduser() if chosen else None
    if is_tu or key in TU:
        name = TU.get(key, name)
        graph = _load(_tu(name, options), root)
        return _with_published_folds(graph, name, root)
    typed_options(name, options, lambda: None)
    return _load(_planetoid(PLANETOID[key]) if key in PLANETOID else _npz(HETEROPHILOUS[key]), root)


def _planetoid(name: str) -> _Dataset:
    from oversmooth_cli.graphs.datasets.planetoid import file_names, read_planetoid

    urls = [f"{URLS['planetoid']}/{file}" for file in file_names(name)]
    return _Dataset(name, file_names(name), urls, lambda folder: read_planetoid(folder, name))


def _npz(name: str) -> _Dataset:
    from oversmooth_cli.graphs.readers.npz import read

    file = f"{name}.npz"
    urls = [f"{URLS['heterophilous']}/{file}"]
    return _Dataset(name, [file], urls, lambda folder: read(Source(folder / file)))


def _tu(name: str, given: Mapping[str, str]) -> _Dataset:
    from oversmooth_cli.graphs.readers.folder import TUOptions, read_tu

    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise InputError(f"{name!r} is not a TU dataset's name. Write tu:NAME, such as tu:MUTAG.")
    # Errica et al. 2020 use the continuous node attributes of ENZYMES alone.
    options = {"attributes": name == "ENZYMES", **typed_options(name, given, TUOptions)}
    direction = Direction(None, options.get("directed"))

    def read(folder: Path) -> Graph:
        spelled = _child(folder, f"{name}_A.txt").name.removesuffix("_A.txt")
        with reading(folder, "a TU dataset"):
            return read_tu(folder, spelled, options["attributes"], direction)

    files = [f"{name}_A.txt", f"{name}_graph_indicator.txt"]
    return _Dataset(name, files, [f"{URLS['tu']}/{name}.zip"], read)


def _child(folder: Path, name: str) -> Path:
    """`folder / name` in whatever letter case it is there."""
    if not (folder / name).exists() and folder.is_dir():
        for child in folder.iterdir():
            if canonical(child.name) == canonical(name):
                return child
    return folder / name


def _find(dataset: _Dataset, root: Path) -> Path | None:
    homes = [root, *(root / family for family in ("Planetoid", "TUDataset", "TU"))]
    folders = [_child(home, dataset.folder) / "raw" for home in homes]
    folders += [_child(root, dataset.folder), root / "npz", root]
    for folder in folders:
        if any(_child(folder, file).exists() for file in dataset.files):
            return folder
    return None


def cache_dir() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("OSM_CACHE_DIR") or user_cache_path("oversmooth-cli"))


def _load(dataset: _Dataset, root: Path | None) -> Graph:
    if root is not None and root.exists():
        with reading(root, "a data folder"):
            folder = _find(dataset, root)
        if folder is not None:
            return dataset.read(folder)
    cached = cache_dir() / "datasets" / dataset.folder / "raw"
    try:
        return dataset.read(cached)
    except InputError:
        pass  # Absent or damaged: fetch it.
    from oversmooth_cli.graphs.datasets.download import DownloadError, download

    try:
        return download(dataset.urls, cached, dataset.read)
    except DownloadError as error:
        place = (root or Path("DIR")) / dataset.folder / "raw"
        is_packed = dataset.urls[0].endswith(".zip")
        files = f"the .txt files of {dataset.urls[0]}" if is_packed else ", ".join(dataset.files)
        origin = "" if is_packed else f" from {dataset.urls[0].rpartition('/')[0]}"
        option = "" if root else " and give --data-dir DIR"
        raise InputError(
            f"{dataset.folder} is not in {root or 'the cache'} and could not be downloaded "
            f"({error}). Put {files}{origin} in {place}{option}."
        ) from error


def _with_published_folds(graph: Graph, name: str, root: Path | None) -> Graph:
    """Errica et al.'s folds, if the data folder has them. Theirs for PROTEINS_full fit PROTEINS."""
    for stem in (name, f"{name}_full") if root else ():
        assert root is not None
        if (path := root / "splits" / f"{stem}_splits.json").exists():
            from oversmooth_cli.graphs.readers.split_file import read_splits

            graph = replace(graph, splits=read_splits(path, graph))
            return noted(graph, f"The dataset's own folds are those of {path.name}.")
    return graph

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from oversmooth_cli.registry import canonical

ROOT = Path(__file__).parents[1]
OF_THE_CLUSTER_EXTRA = {"dask", "distributed"}


def imported_packages():
    for file in (ROOT / "oversmooth_cli").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_dependencies_are_exactly_what_the_package_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {canonical(re.match(r"[\w-]+", line)[0]) for line in project["dependencies"]}
    others = {"oversmooth_cli", *sys.stdlib_module_names, *OF_THE_CLUSTER_EXTRA}
    owners = packages_distributions()
    assert {canonical(owners[name][0]) for name in set(imported_packages()) - others} == declared

import ast
from pathlib import Path

import pytest

import oversmooth_cli


@pytest.mark.parametrize("name", oversmooth_cli.__all__)
def test_a_public_name_is_there_typed_and_documented(name):
    value = getattr(oversmooth_cli, name)
    assert value.__name__ == name
    source = ast.parse(Path(oversmooth_cli.__file__).read_text())
    imports = [node for node in ast.walk(source) if isinstance(node, ast.ImportFrom)]
    assert name in [alias.asname for node in imports for alias in node.names]
    assert f"`{name}" in (Path(__file__).parents[1] / "docs" / "python-api.md").read_text("utf-8")


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(oversmooth_cli, "mesure")

import shutil
import subprocess
import sys

import pytest

from oversmooth_cli.sweep.model_source import ModelSource

PROJECT = {
    "pkg/__init__.py": "",
    "pkg/net.py": "import os\nfrom . import a\nfrom .sub.b import B\n"
    "def value():\n    import top\n    return a.A + B + top.T\n",
    "pkg/a.py": "A = 1\n",
    "pkg/sub/b.py": "from ..c import C\nB = 10 + C\n",
    "pkg/c.py": "C = 100\n",
    "top.py": "T = 1000\n",
    "pkg/unused.py": "",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in PROJECT.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path / "project"


@pytest.mark.parametrize("name", PROJECT)
def test_the_digest_follows_exactly_the_files_that_the_model_imports(project, name):
    before = ModelSource.read("project/pkg/net.py:value").digest
    (project / name).write_text(PROJECT[name] + "# edited\n")
    is_same = ModelSource.read("project/pkg/net.py:value").digest == before
    assert is_same == (name == "pkg/unused.py")


@pytest.mark.parametrize("fate", ["deleted", "edited"])
def test_the_text_that_was_read_is_what_runs(project, fate):
    source = ModelSource.read("project/pkg/net.py:value")
    if fate == "deleted":
        shutil.rmtree(project)
    else:
        (project / "pkg/c.py").write_text("C = 0\n")
    with source.importable() as spec:
        assert not spec.startswith(str(project))
        script = f"import sys; sys.path[:] = {sys.path}; import pkg.net; print(pkg.net.value())"
        assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"1111"


def test_an_installed_package_is_not_copied():
    source = ModelSource.read("pytest:Class")
    with source.importable() as spec:
        assert (spec, source.files) == ("pytest:Class", ())

import importlib.metadata
import re
import shutil
import subprocess
import sys

import pytest

import logitd
from tests.servers import TINY
from tests.test_examples import ROOT


def python(code, folder):
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip()


def test_importing_it_loads_nothing_heavy(tmp_path):
    code = "import sys, logitd; print({'numpy', 'pydantic', 'fastapi'} & set(sys.modules))"
    assert python(code, tmp_path) == "set()"
    assert logitd.__version__ == importlib.metadata.version("logitd")


def test_it_takes_no_other_top_level_name(tmp_path):
    code = "from importlib.util import find_spec as f; print(f('core'), f('service'))"
    assert python(code, tmp_path) == "None None"
    for name in ("core", "service"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a module of the user')")
    assert python("import logitd.service.app; print('ok')", tmp_path) == "ok"


def unzipped(folder):
    """The checkout as a download has it, where each symbolic link has become a small file."""
    git = ["git", "--git-dir", folder / "git", "--work-tree", ROOT]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "add", "."], cwd=ROOT, check=True)
    tree = subprocess.check_output([*git, "write-tree"], text=True).strip()
    subprocess.run([*git, "archive", "-o", folder / "source.zip", tree], check=True)
    shutil.unpack_archive(folder / "source.zip", folder / "source")
    assert not (folder / "source/src/logitd/core").is_symlink()
    return folder / "source"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder outside the checkout, with the wheel and the example files."""
    folder, source = tmp_path_factory.mktemp("installed"), unzipped(tmp_path_factory.mktemp("zip"))
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=source,
        check=True,
    )
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--target", folder]
    subprocess.run([sys.executable, *install, *folder.glob("*.whl")], check=True)
    shutil.copytree(ROOT / "examples", folder / "examples")
    assert python("import logitd; print(logitd.__file__)", folder) == str(
        folder / "logitd/__init__.py"
    )
    return folder


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/exports.md"])
def test_the_python_in_the_docs_runs_from_a_wheel(api, installed, page):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text())
    assert blocks
    assert python("\n".join(blocks).replace("http://localhost:8000", api.url), installed)


def test_the_library_needs_no_pandas_polars_scikit_learn_or_unix(api, installed):
    code = f"""
import sys
UNIX = "uvloop", "resource", "fcntl", "termios", "pwd"
class Absent:
    def find_spec(name, *_):
        absent = ("pandas", "polars", "sklearn", "fastapi", "sqlalchemy", *UNIX)
        if name.partition(".")[0] in absent:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
import logitd
model, client = logitd.Classifier().fit({TINY["X"]}, {TINY["y"]}), logitd.Client("{api.url}")
print(model.predict_proba([[1]])[0, 1], client.predict(client.upload(model), [[1]]).probability[0])
"""
    assert list(map(float, python(code, installed).split())) == pytest.approx([0.7, 0.7])

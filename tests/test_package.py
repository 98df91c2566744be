import importlib.metadata
import subprocess
import sys

import logitd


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

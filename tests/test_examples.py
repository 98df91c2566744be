import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from logitd.service.settings import Settings

ROOT = Path(__file__).parent.parent


def run(example, api):
    return subprocess.check_output(
        [sys.executable, ROOT / "examples" / example, api.url], text=True
    )


@pytest.mark.parametrize(
    ("solver", "up", "low", "high"),
    [
        ("gradient_descent", 0.9, 1, 1),
        ("newton", 0.9, 1, 1),
        ("gradient_descent", 0.9999, 0.5, 0.5),
        ("newton", 0.9999, 0.88, 0.98),
    ],
)
def test_the_iris_experiment(api, solver, up, low, high):
    X, y = load_iris(return_X_y=True)
    steps = {"steps": [0.001, 0.002, 0.003, 0.004, 0.005]} if solver == "gradient_descent" else {}
    options = {
        "solver": {"name": solver, "max_iter": 100, "tol": 0.01} | steps,
        "thresholds": {"up": up, "down": 0.1},
    }
    assert (
        low
        <= api.ok("/cv", X=X.tolist(), y=y.tolist(), positive=0, negative=2, **options)["accuracy"]
        <= high
    )


def test_the_iris_script(api):
    assert re.findall(r"accuracy (\S+)", run("iris.py", api))[:3] == ["1.00", "1.00", "0.50"]


def test_the_credit_script(api):
    output = run("credit.py", api)
    assert "accept: at most 5% wrong" in output
    assert "reject: at most 20% wrong" in output
    assert set(re.findall(r"(?m)^(\w+)  risk", output)) == {"accept", "review", "reject"}


def test_the_moderation_and_fraud_scripts(api):
    assert re.findall(r"(?m)^\w+", run("moderation.py", api)) == ["allow", "remove", "review"]
    assert re.findall(r"(?m)^(\w+)  risk", run("fraud.py", api)) == ["undecided", "negative"]


def test_the_script_of_a_model_in_service(api):
    output = run("in_service.py", api)
    assert re.findall(r"(?m)^version (\d) (broken)?\w*: (0%)?", output) == [
        ("1", "", ""),
        ("1", "broken", ""),
        ("1", "broken", "0%"),
        ("2", "", ""),
    ]


@pytest.mark.parametrize(
    "page",
    [
        "docs/in-service.md",
        "docs/ledger.md",
        "docs/exports.md",
        "README.md",
        "docs/api.md",
        "docs/tables.md",
        "docs/decisions.md",
        "docs/shapes.md",
        "docs/columns.md",
    ],
)
def test_the_curl_commands_in_the_docs_work_when_pasted(api, page):
    commands = re.findall(r"(?m)^curl .*(?:\n .*)*", (ROOT / page).read_text())
    assert commands
    for command in commands:
        command = command.replace("localhost:8000", api.url).replace(
            "curl ", "curl -s --fail-with-body ", 1
        )
        result = subprocess.run(["bash", "-c", command], cwd=ROOT, capture_output=True, text=True)
        assert result.returncode == 0, (command, result.stdout)
        assert "_not_certified" not in result.stdout, command


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []

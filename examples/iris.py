"""Setosa against virginica: two textbook solvers under three-way labels.

With the service running:  python examples/iris.py [URL]
The data is Anderson's and Fisher's, as scikit-learn ships it.
"""

import sys
import time

import httpx
from sklearn.datasets import load_iris

SOLVERS: list[dict[str, object]] = [
    {"name": "gradient_descent", "steps": [0.001, 0.002, 0.003, 0.004, 0.005]},
    {"name": "newton"},
]


def main(url: str = "http://127.0.0.1:8000") -> None:
    iris = load_iris()
    request = {
        "X": iris.data.tolist(),
        "y": iris.target_names[iris.target].tolist(),
        "positive": "setosa",
        "negative": "virginica",
        "folds": 5,
        "stratify": False,
    }
    with httpx.Client(base_url=url, timeout=60) as client:
        client.post("/cv", json=request)  # The first request starts a worker: don't time it.
        for up in (0.9, 0.9999):
            for solver in SOLVERS:
                run = {
                    "solver": {"max_iter": 100, "tol": 0.01, **solver},
                    "thresholds": {"up": up, "down": 0.1},
                }
                started = time.perf_counter()
                result = client.post("/cv", json=request | run).raise_for_status().json()
                spent = 1000 * (time.perf_counter() - started)
                accuracy = result["accuracy"]
                print(f"up {up:<7}{solver['name']:<17} accuracy {accuracy:.2f}  {spent:.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])

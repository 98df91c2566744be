"""A model in service: from a fit, through drift and a broken certificate, to a revised model.

With the service running:  python examples/in_service.py [URL]
"""

import sys
from typing import Any

import httpx
from make_loans import simulate

WISH = {"max_error": {"among_negative": 0.1}, "confidence": 0.95}


def main(url: str = "http://127.0.0.1:8000") -> None:
    client = httpx.Client(base_url=url, timeout=60)

    def post(path: str, **fields: object) -> Any:
        return client.post(path, json=fields).raise_for_status().json()

    def check(seed: int) -> None:
        outcomes = simulate(50_000, seed, is_downturn=True)
        result = post("/models/in-service/evaluate", data=outcomes, target="default")
        side = result["certificate_check"]["negative"]
        print(f"version {result['version']} {side['verdict']}: {side['reason']}")

    fields = {"target": "default", "thresholds": WISH}
    post("/fit", data=simulate(8_000, seed=1), shapes="auto", name="in-service", **fields)

    # A downturn shows in the applications at once, long before any loan has defaulted.
    post("/predict", model_id="in-service", data=simulate(300, seed=2, is_downturn=True))
    print("moved:", *client.get("/models/in-service/drift").json()["moved"])
    check(seed=3)

    recent = simulate(8_000, seed=6, is_downturn=True)
    post("/models/in-service/revise", data=recent, recalibrate="intercept", **fields)
    check(seed=5)


if __name__ == "__main__":
    main(*sys.argv[1:])

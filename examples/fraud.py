"""Learn fraud from generated payments: thousands of merchants, the hour, and an account's age.

With the service running:  python examples/fraud.py [URL]
"""

import sys

import numpy as np

import logitd


def payments(rows: int) -> dict[str, object]:
    random = np.random.default_rng(0)
    merchant, age = random.zipf(1.3, rows) % 5_000, random.exponential(200, rows)
    paid = np.datetime64("2025-01-01T00:00") + random.integers(0, 180 * 24 * 60, rows)
    is_night = paid.astype("M8[h]").astype(int) % 24 < 5
    logit = random.normal(0, 1, 5_000)[merchant] + 1.5 * is_night + 2.5 * (age < 14) - 4.5
    return {
        "merchant": [f"m{each}" for each in merchant],
        "opened": (paid - (age * 24 * 60).astype(int)).astype(str),
        "paid": paid.astype(str),
        "fraud": random.random(rows) < 1 / (1 + np.exp(-logit)),
    }


def main(url: str = "http://127.0.0.1:8000") -> None:
    costs = {"costs": {"false_negative": 50, "false_positive": 10, "undecided": 2}}
    with logitd.Client(url) as client:
        fields = {"dates": ["opened", "paid"], "shapes": "auto", "thresholds": costs}
        model = client.fit(payments(40_000), target="fraud", **fields)
        for effect in client.effects(model).effects[:3]:
            print(f"{effect['importance']:.2f}  {' and '.join(effect['inputs'])}")
        new = [
            {"merchant": "m2", "opened": "2026-03-01 10:00", "paid": "2026-03-02 03:10"},
            {"merchant": "never seen", "opened": "2025-08-01 09:00", "paid": "2026-03-02 14:00"},
        ]
        for row in client.predict(model, new, explain=1):
            print(
                f"{row['label']}  risk {row['probability']:.1%}  most of all by {row['reason_1']}"
            )
    print(f"Report: {url}/models/{model.model_id}/report")


if __name__ == "__main__":
    main(*sys.argv[1:])

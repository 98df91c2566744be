"""From a CSV of past loans to accept, review or reject, with a certificate.

With the service running:  python examples/credit.py [URL]
"""

import json
import sys
from pathlib import Path
from typing import Any

import httpx

ACTIONS = {"negative": "accept", "undecided": "review", "positive": "reject"}
# At most 5% of accepted loans may default, and at most 20% of rejected ones may have been good.
WISH = {"max_error": {"among_negative": 0.05, "among_positive": 0.2}, "confidence": 0.9}


def upload(client: httpx.Client, path: str, file: str, **fields: str) -> Any:
    content = Path(__file__).with_name(file).read_bytes()
    return client.post(path, files={"file": content}, data=fields).raise_for_status().json()


def main(url: str = "http://127.0.0.1:8000") -> None:
    with httpx.Client(base_url=url, timeout=60) as client:
        fields = {"target": "default", "shapes": "auto", "thresholds": json.dumps(WISH)}
        model = upload(client, "/fit", "loans.csv", **fields)
        result = upload(
            client, "/predict", "applicants.csv", model_id=model["model_id"], explain="2"
        )

    certificate = model["certificate"]
    confidence, rows = certificate["confidence"], certificate["calibration_rows"]
    print(f"With {confidence:.0%} confidence, from {rows} unseen loans:")
    for label in ("negative", "positive"):
        side = certificate[label]
        promise = f"at most {side['target']:.0%} wrong ({side['errors']} of {side['rows']} were)"
        print(f"  {ACTIONS[label]}: {promise if side['certified'] else side['reason']}")
    for risk, label, reasons in zip(
        result["probabilities"], result["labels"], result["reasons"], strict=True
    ):
        why = ", ".join(f"{each['feature']} {each['contribution']:+.1f}" for each in reasons)
        print(f"{ACTIONS[label]}  risk {risk:4.0%}  {why}")
    print(f"Report: {url}/models/{model['model_id']}/report")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A model in service: its ledger sends cases to people, sees a downturn, and renews the model.

With the service running:  python examples/in_service.py [URL]
"""

import sys
import warnings

from make_loans import simulate

import logitd

NAME, WISH = "in-service", {"max_error": {"among_negative": 0.1}}


def main(url: str = "http://127.0.0.1:8000") -> None:
    warnings.simplefilter("ignore", logitd.DataWarning)
    client = logitd.Client(url)
    ledger = client.ledger(NAME)

    def serve(month: int, *, is_downturn: bool = False) -> None:
        loans = simulate(12_000, seed=month, is_downturn=is_downturn)
        defaulted, ids = loans.pop("default"), [f"{month}-{row}" for row in range(12_000)]
        answers = client.predict(NAME, loans | {"loan": ids})
        # People look at the undecided and the audited cases. The simulation stands in for them.
        answered = zip(answers["label"], answers["audited"], strict=True)
        seen = [
            row for row, (label, audited) in enumerate(answered) if audited or label == "undecided"
        ]
        ledger.outcomes(
            {"loan": [ids[row] for row in seen], "default": [defaulted[row] for row in seen]}
        )
        status = ledger.status()
        side, accepted = status.certificate_check["negative"], answers["label"].count("negative")
        print(f"version {status.version} {side['verdict']}: {accepted / len(ids):.0%} accepted")
        print(f"  {side['reason']}")

    client.fit(simulate(4_000, seed=0), target="default", shapes="auto", name=NAME, thresholds=WISH)
    ledger.put(id="loan", negative={"audit": 0.2})
    serve(1)
    serve(2, is_downturn=True)
    serve(3, is_downturn=True)  # The broken side now sends all its rows to people.
    client.revise(NAME, recorded={"days": 90}, recalibrate="intercept", thresholds=WISH)
    serve(4, is_downturn=True)
    ledger.delete()


if __name__ == "__main__":
    main(*sys.argv[1:])

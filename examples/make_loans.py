"""Writes loans.csv, applicants.csv and recent.csv. Every row is simulated, its outcome too."""

import csv
from pathlib import Path

import numpy as np

PURPOSES = {"car": 0.0, "business": 0.9, "education": 0.3, "home": -0.6}
HOUSING = {"own": -0.7, "rent": 0.3, "family": 0.0}


def simulate(rows: int, seed: int, *, is_downturn: bool = False) -> dict[str, list[object]]:
    random = np.random.default_rng(seed)
    age = random.integers(20, 70, rows)
    income = np.round(random.lognormal(3.7 - 0.3 * is_downturn, 0.4, rows), 1)
    debt_ratio = np.round(random.beta(2, 4, rows), 2)
    late = random.poisson(0.3 + 2 * debt_ratio)
    purpose, housing = random.choice(list(PURPOSES), rows), random.choice(list(HOUSING), rows)
    logit = -4.2 + is_downturn + 0.004 * (age - 47) ** 2 - 2 * np.log(income / 40) + 0.9 * late
    # Debt matters from about a third of the income on, and most for a business.
    logit += np.where(purpose == "business", 22, 11) * np.maximum(debt_ratio - 0.3, 0)
    logit += [PURPOSES[each] + HOUSING[home] for each, home in zip(purpose, housing, strict=True)]
    defaulted = random.random(rows) < 1 / (1 + np.exp(-logit))
    return {
        "age": age.tolist(),
        "income": income.tolist(),
        "debt_ratio": debt_ratio.tolist(),
        "late_payments": late.tolist(),
        "purpose": purpose.tolist(),
        "housing": housing.tolist(),
        "default": np.where(defaulted, "yes", "no").tolist(),
    }


def write(name: str, columns: dict[str, list[object]]) -> None:
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [columns, *zip(*columns.values(), strict=True)]
        )


if __name__ == "__main__":
    write("loans.csv", simulate(4_000, seed=1))
    applicants = simulate(8, seed=5)
    del applicants["default"]
    write("applicants.csv", applicants)
    months: list[object] = [f"2026-{month:02}" for month in range(1, 7) for _ in range(400)]
    write("recent.csv", {"month": months} | simulate(len(months), seed=6, is_downturn=True))

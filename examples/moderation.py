"""Remove, review or allow generated comments, with a certificate and the words that decided.

With the service running:  python examples/moderation.py [URL]
"""

import random
import sys

import logitd

ACTIONS = {"negative": "allow", "undecided": "review", "positive": "remove"}
PLAIN = [
    "the",
    "a",
    "this",
    "your",
    "my",
    "post",
    "video",
    "idea",
    "photo",
    "is",
    "was",
    "so",
    "really",
    "very",
    "again",
    "today",
    "here",
]
KIND, RUDE = (
    ["thanks", "lovely", "helpful", "great", "agree"],
    ["idiot", "stupid", "loser", "trash", "scam"],
)


def comment(draw: random.Random) -> dict[str, object]:
    is_abusive = draw.random() < 0.2
    telling = [draw.choice(RUDE if draw.random() < 0.05 + 0.8 * is_abusive else KIND) for _ in "ab"]
    words = draw.sample(PLAIN, draw.randint(3, 9)) + telling
    return {"comment": " ".join(draw.sample(words, len(words))), "abusive": is_abusive}


def main(url: str = "http://127.0.0.1:8000") -> None:
    draw = random.Random(0)
    wish = {"max_error": {"among_negative": 0.02, "among_positive": 0.1}}
    with logitd.Client(url) as client:
        past = [comment(draw) for _ in range(6_000)]
        model = client.fit(past, target="abusive", text=["comment"], thresholds=wish)
        new = ["Thanks, a really helpful video", "Your idea is trash, idiot", "Это мошенничество"]
        for row in client.predict(model, [{"comment": each} for each in new], explain=1):
            print(
                f"{ACTIONS[row['label']]:7}{row['value_1']!r}: {row['withheld'] or row['words_1']}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

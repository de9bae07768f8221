"""Record what our Coq returns, for machines without Coq: `make vectors`."""

from pathlib import Path
from random import Random

from tests.differential.calls import TOPICS
from tests.differential.extracted import running_coq, to_line

VECTORS = Path(__file__).with_name("vectors.jsonl")
SCENES_PER_TOPIC = 30


def vectors(coq):
    """One line for each call: the call, and Coq's result."""
    return [
        to_line([call, coq(call)])
        for topic in TOPICS
        for seed in range(SCENES_PER_TOPIC)
        for call in topic(Random(seed))
    ]


if __name__ == "__main__":
    with running_coq() as coq:
        lines = vectors(coq)
    VECTORS.write_text("".join(lines), encoding="utf-8")
    print(f"Wrote {len(lines):,} vectors to {VECTORS}")

"""Classify held-out iris flowers, and check every answer against the specification.

Run it with `make demo`.
"""

import csv
from pathlib import Path

from verified_knn import VerifiedKNNClassifier, spec

K = 4  # even, so that a vote can tie
DECIMALS = 1  # the flowers were measured to a tenth of a centimetre


def read_flowers(name):
    with (Path(__file__).parent / name).open(newline="") as file:
        _header, *rows = csv.reader(file)
    return [[float(cell) for cell in row[:-1]] for row in rows], [row[-1] for row in rows]


def main():
    X, y = read_flowers("iris_train.csv")
    queries, species = read_flowers("iris_test.csv")
    decisions = VerifiedKNNClassifier(K, decimals=DECIMALS).fit(X, y).decide(queries)

    # The checkers share no code with the classifier. A wrong answer raises spec.Violation.
    oracle = spec.Oracle(X, "euclidean", DECIMALS)
    print(f"{len(queries)} held-out flowers, each voted on by its {K} nearest of {len(X)}\n")
    print(f"row  {'measurements (cm)':<19}{'prediction':<12}species")
    for row, query in enumerate(queries):
        neighbors, label = decisions.neighbors[row].tolist(), decisions.labels[row]
        spec.check_nearest_set(oracle.distances(query), K, neighbors)
        spec.check_vote([y[neighbor] for neighbor in neighbors], label)

        remark = "" if label in (None, species[row]) else "  <- wrong"
        sizes = " ".join(map(str, query))
        print(f"{row:>3}  {sizes:<19}{label or '(tied)':<12}{species[row]}{remark}")

    tied = [row for row, label in enumerate(decisions.labels) if label is None]
    right = sum(label == actual for label, actual in zip(decisions.labels, species, strict=True))
    print(f"\nChecked with verified_knn.spec: all {len(queries)} neighbour sets and votes.")
    print(f"Ties: {len(tied)}, in rows {tied}. A tied vote gets no label.")
    print(
        f"Accuracy: {right / len(queries):.1%} ({right} of {len(queries)}; a tie counts as wrong)."
    )


if __name__ == "__main__":
    main()

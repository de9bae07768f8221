"""The deliberate departures from what a release's user docs showed.

`test_release.py` prints each difference from a recorded release as one line. To declare one, copy
its line into the list of its kind, and give users the upgrade step in `CHANGELOG.md`:

    "commands": ["audit -k: default was 1, and is 5"],

A line that no longer describes a difference fails the test too. Nothing here excuses a stored
pickle that does not open, or a stored certificate that does not check.
"""

DELIBERATE_BREAKS = {
    "names": [
        # Its last field, `proofs`, served only the separate checker of 1-NN radii.
        "verified_knn.spec.proved.values:RadiusRecord(h) is gone",
    ],
    "commands": [
        "audit -k: default was 1, and is 5",
        # These can now be repeated. Left out, they mean what they did.
        "evaluate -k: multiple was False, and is True",
        "evaluate --metric: default was euclidean, and is None",
        "evaluate --metric: multiple was False, and is True",
        "evaluate --weights: default was uniform, and is None",
        "evaluate --weights: multiple was False, and is True",
    ],
    "outputs": [],
}

# The stored certificates that check only with the option that a message names.
NEEDED_OPTIONS = {
    "d092fed/settled-ties.json": "--on-tie",
    **dict.fromkeys(
        [
            # Their reading changes numbers that `classify` takes as written.
            "5b90cb1/halves.python.json",
            "5b90cb1/singles.python.json",
            "5b90cb1/timestamps.pruning.json",
            "5b90cb1/timestamps.radius.json",
            "d092fed/python-halves.json",
            "d092fed/python-singles.json",
            "d092fed/python-sparse.json",
            "d092fed/python-timestamps.json",
            # That release's `audit` scaled in doubles.
            "d092fed/radius-minmax.json",
            "d092fed/radius-standard.json",
            # A pipeline has constants of its own.
            "d092fed/python-pipeline-columns.json",
            "d092fed/python-pipeline.json",
        ],
        "--model",
    ),
}

"""The deliberate departures from what a release's user docs showed.

`test_release.py` prints each difference from a recorded release as one line. To declare one, copy
its line into the list of its kind, and give users the upgrade step in `CHANGELOG.md`:

    "commands": ["audit -k: default was 1, and is 5"],

A line that no longer describes a difference fails the test too. Nothing here excuses a stored
pickle that does not open, or a stored certificate that does not check.
"""

DELIBERATE_BREAKS = {
    "names": [],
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

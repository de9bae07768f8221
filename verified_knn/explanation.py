"""`explain`: what each answer of a classifier rests on, and which training rows would change it."""

from collections.abc import Iterator
from functools import partial
from html import escape
from itertools import pairwise
from operator import ne
from typing import Any

import attrs
import numpy as np

from verified_knn._fewest import fewest_rows
from verified_knn._runtime.arrays import Array, Bools, Ints
from verified_knn._text.words import counted, first_few, printable
from verified_knn.estimators.base import weighting
from verified_knn.estimators.voting import labels_of, one_or_all
from verified_knn.robustness.adapters import exact_classifier
from verified_knn.robustness.adapters.pipeline import steps_of

_QUERIES_SHOWN = 10


@attrs.frozen(eq=False, repr=False)
class Explanation:
    """Why each of m queries got its answer. Every list of training rows has ids, nearest first.

    Printing it, or showing it in a notebook, gives the first ten queries.

    Attributes:
        labels: The winning class, or None where the vote has no winner.
        votes: For each query, a dict from class to its count or, with weights, its share.
        leads: (m,) The winner's votes less the runner-up's, or 0 where there is no winner.
        runners_up: The best of the other classes, or None if there is no winner or no rival vote.
        determined: (m,) Every valid choice among rows tied at the K-th distance gives this outcome.
        neighbors: (m, K) The rows that vote. For a radius, (m,) arrays.
        neighbor_labels: For each query, a list of their classes.
        distances: Their distances, in the shape of `neighbors`.
        removals: For each query, a smallest set of rows without which the winner loses or ties.
            It is empty if there is no winner. It is None if no removal that leaves K rows will do,
            or if the votes have weights.
        relabelings: A smallest set of rows that have that effect if they take the runner-up's
            label or, without a runner-up, any one other label. It is None if votes have weights.
        notes: For each query, a sentence that says why no rows are named, or "".
        deployed: For scikit-learn's classifier, what its `predict` gives. Otherwise None.
        differs: (m,) Where that is not the exact answer or, at a tie, the lowest tied class.
    """

    labels: list[Any]
    votes: list[dict[Any, float]]
    leads: Array
    runners_up: list[Any]
    determined: Bools
    neighbors: Array
    neighbor_labels: list[list[Any]]
    distances: Array
    removals: list[Ints | None]
    relabelings: list[Ints | None]
    notes: list[str]
    deployed: list[Any] | None
    differs: Bools
    _caveats: list[str]

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each neighbour, and all about its query.

        `query` is the query's position. `n_removals` and `n_relabelings` count the named rows.
        """
        import pandas as pd

        by_query = {
            "query": range(len(self.labels)),
            "label": pd.Series(self.labels, dtype=object),
            "votes": self.votes,
            "determined": self.determined,
            "lead": self.leads,
            "runner_up": pd.Series(self.runners_up, dtype=object),
        }
        for name, sets in ("removals", self.removals), ("relabelings", self.relabelings):
            counts = [it if it is None else len(it) for it in sets]
            by_query[f"n_{name}"] = pd.array(counts, "Int64")
            by_query[name] = [it if it is None else it.tolist() for it in sets]
        by_query["note"] = self.notes
        if self.deployed is not None:
            by_query |= {"deployed": self.deployed, "differs": self.differs}
        frame = pd.DataFrame(by_query)
        frame = frame.iloc[frame.index.repeat(list(map(len, self.neighbors)))]
        frame.insert(1, "neighbor", np.concatenate([np.empty(0, np.int64), *self.neighbors]))
        frame.insert(2, "neighbor_label", [it for row in self.neighbor_labels for it in row])
        frame.insert(3, "distance", np.concatenate([np.empty(0), *self.distances]))
        return frame.reset_index(drop=True)

    def __repr__(self) -> str:
        lines = []
        for i, cells in enumerate(self._shown()):
            lines.append(f"Query {i}")
            lines += [f"  {heading:<12}{text}" for heading, text in cells.items() if text]
        return "\n".join([*lines, *self._remarks()])

    def _repr_html_(self) -> str:
        rows = [{"query": str(i), **cells} for i, cells in enumerate(self._shown())]
        headings = [heading for heading in next(iter(rows), {}) if any(it[heading] for it in rows)]
        head = "".join(f"<th>{heading}</th>" for heading in headings)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(row[heading])}</td>" for heading in headings) + "</tr>"
            for row in rows
        )
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self._remarks())
        # The classes keep MathJax from reading the dollar signs of a label as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{remarks}</div>"
        )

    def _shown(self) -> Iterator[dict[str, str]]:
        """Yield the first queries in words, by heading. A text that does not apply is empty."""
        for i, label in enumerate(self.labels[:_QUERIES_SHOWN]):
            near = zip(self.neighbors[i], self.neighbor_labels[i], self.distances[i], strict=True)
            votes = [f"{name}: {_figure(vote)}" for name, vote in self.votes[i].items()]
            rival = "any one other label" if self.runners_up[i] is None else self.runners_up[i]
            answer = f"{label}, with a lead of {_figure(self.leads[i])}"
            deployed = self.deployed[i] if self.deployed else label
            cells = {
                "answer": "none" if label is None else answer,
                "deployed": f"{deployed}" if deployed != label else "",
                "votes": first_few(votes),
                "tied rows": f"{'cannot' if self.determined[i] else 'could'} change the answer",
                "neighbours": first_few([f"{row} ({it}) at {far:.4g}" for row, it, far in near]),
                "remove": _rows(self.removals[i], ""),
                "or relabel": _rows(self.relabelings[i], f" as {rival}"),
                "note": self.notes[i],
            }
            yield {heading: printable(text) for heading, text in cells.items()}

    def _remarks(self) -> Iterator[str]:
        """Yield the sentences that follow the queries."""
        queries = counted(len(self.labels), "query", "queries")
        if not 0 < len(self.labels) <= _QUERIES_SHOWN:
            yield f"Shown: {min(len(self.labels), _QUERIES_SHOWN)} of {queries}. See to_frame()."
        if any(rows is not None and len(rows) for rows in self.relabelings):
            yield "These are the fewest rows that change or tie the vote."
        yield from self._caveats
        if self.deployed is not None:
            others = self.differs.nonzero()[0].tolist()
            where = f"{len(others):,} of {queries}" + f": {first_few(others)}" * bool(others)
            yield f"The deployed model answers otherwise than the exact one on {where}."


def explain(model: Any, Q: Any) -> Any:
    """Say what each answer rests on, and the fewest training rows that would change or tie it.

    Rows at one distance are taken in the order of their ids. A row's id is its position among the
    rows that the classifier was fitted on, and it keeps that id when others are forgotten.

    Args:
        model: One of our fitted classifiers, or a `KNeighborsClassifier`, alone or at the end of a
            `Pipeline`. The earlier steps only transform Q: they are not fitted again without the
            named rows. For scikit-learn's classifier, the exact model on its rows is explained.
        Q: The queries, as `predict` takes them. With None each training row is a query, and is not
            its own neighbour.

    Returns:
        An `Explanation`. For several outputs, a list with that of each.

    Examples:
        >>> from verified_knn import VerifiedKNNClassifier
        >>> model = VerifiedKNNClassifier(3).fit([[0], [1], [2], [3], [8], [9]], list("aaaabb"))
        >>> found = explain(model, [[0]])
        >>> found.labels, found.removals, found.relabelings
        (['a'], [array([0, 1, 2])], [array([0, 1])])
    """
    *steps, last = steps_of(model)
    for step in steps:
        if Q is not None and not _is_sampler(step):
            Q = step.transform(Q)
    exact = exact_classifier(last)
    outputs, classes = exact.decide(Q), exact.classes_
    if not isinstance(outputs, list):
        outputs, classes = [outputs], [classes]
    deployed: list[Any] = [None] * len(outputs)
    if type(exact) is not type(last):  # scikit-learn's, which refuses an empty batch
        answers = last.predict(Q) if outputs[0].labels else np.empty(0)
        deployed = answers.reshape(-1, len(outputs)).T.tolist()
    explain_output = partial(_explanation, exact, exact._queries(Q), _caveats(steps))
    return one_or_all(list(map(explain_output, outputs, classes, deployed)))


def _is_sampler(step: Any) -> bool:
    """Return whether a step is imbalanced-learn's, which changes training rows and no query."""
    return hasattr(step, "fit_resample")


def _caveats(steps: list[Any]) -> list[str]:
    """Return the sentences that a reader needs if these steps come before the classifier."""
    caveats = ["The pipeline's earlier steps are left as fitted."] * bool(steps)
    for sampler in list(filter(_is_sampler, steps))[-1:]:
        caveats.append(f"Ids are positions among the rows that {type(sampler).__name__} gave out.")
    return caveats


def _explanation(
    model: Any,
    queries: Any,
    caveats: list[str],
    decisions: Any,
    classes: Array,
    deployed: list[Any] | None,
) -> Explanation:
    """Explain the `Decisions` of one output of one of our classifiers, which has read `queries`."""
    searcher, tally = model._model.searcher, decisions._tally
    has_class_weights = getattr(model, "class_weight_", None) is not None
    is_weighted = has_class_weights or bool(weighting(model.weights))
    fewest = fewest_rows(searcher, queries, tally, getattr(model, "n_neighbors", None), is_weighted)

    def ids_of(sets: list[Ints | None]) -> list[Ints | None]:
        if not hasattr(searcher, "ids"):  # on shards, positions are ids
            return sets
        return [rows if rows is None else searcher.ids.at(rows) for rows in sets]

    voters, predicted = labels_of(tally.codes, classes), labels_of(tally.leaders.lowest, classes)
    return Explanation(
        labels=decisions.labels,
        votes=_votes_by_class(decisions.votes, classes),
        leads=fewest.leads,
        runners_up=labels_of(fewest.runners_up, classes),
        determined=decisions.determined,
        neighbors=decisions.neighbors,
        neighbor_labels=[voters[a:b] for a, b in pairwise(tally.voters.starts.tolist())],
        distances=decisions.distances,
        removals=ids_of(fewest.removals),
        relabelings=ids_of(fewest.relabelings),
        notes=fewest.notes,
        deployed=deployed,
        differs=np.array(list(map(ne, predicted, deployed or predicted)), bool),
        caveats=caveats,
    )


def _votes_by_class(votes: Array, classes: Array) -> list[dict[Any, float]]:
    """Return for each query a dict of the classes that have any of its votes, highest first."""
    queries, codes = votes.nonzero()
    order = np.argsort(-votes[queries, codes], kind="stable")
    queries, codes = queries[order], codes[order]
    by_class: list[dict[Any, float]] = [{} for _ in votes]
    entries = queries.tolist(), labels_of(codes, classes), votes[queries, codes].tolist()
    for i, label, vote in zip(*entries, strict=True):
        by_class[i][label] = vote
    return by_class


def _figure(votes: float) -> str:
    return f"{votes:.4g}" if isinstance(votes, float) else f"{votes:,}"


def _rows(ids: Ints | None, how: str) -> str:
    if ids is None or len(ids) == 0:
        return ""
    return f"{counted(len(ids), 'row')}{how}: {first_few(ids.tolist())}"

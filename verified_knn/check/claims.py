"""Confirming certificates, in one process or several, and what each valid one says of the file."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from functools import partial
from multiprocessing import get_context
from signal import SIG_IGN, SIGINT, signal
from typing import Any, NamedTuple

from verified_knn.spec.certificates import InvalidCertificate, RawData, Recipe, TrainingData
from verified_knn.spec.certificates.checker import Confirmed, confirm
from verified_knn.spec.certificates.model import StatedModel
from verified_knn.spec.certificates.older import lift
from verified_knn.spec.certificates.prediction import (
    has_irrational_weights,
    leading_classes,
    read_query,
    read_question,
)
from verified_knn.spec.certificates.radius import (
    Limit,
    example_voters,
    in_raw_units,
    is_exact,
    read_limits,
)
from verified_knn.spec.certificates.readings import reread
from verified_knn.spec.embedding import Exact
from verified_knn.spec.points import nonzeros
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import Ratio, constant, ratio
from verified_knn.spec.votes import leaders

_SETTINGS = {
    "k": "k = {}",
    "metric": "{}",
    "weights": "{} weights",
    "norm": "norm {}",
    "r": "r = {}",
}
_CHUNKS_PER_WORKER = 50

# A query's numbers that are not 0, by column, and its categories. A missing cell is None.
QueryKey = tuple[frozenset[tuple[int, Exact | None]], tuple[str | None, ...]]


def query_key(numbers: Mapping[int, Any], texts: Sequence[str], recipe: Recipe) -> QueryKey:
    """Return a value that is equal for a certificate and for a row of a file with its query."""
    categories = tuple(recipe.category(place, text) for place, text in enumerate(texts))
    return frozenset((j, x) for j, x in numbers.items() if x != 0), categories


class ClaimedVote(NamedTuple):
    """The outcome of a prediction.

    Attributes:
        leaders: The classes that no other beats, by their nearest rows.
        rows: The neighbours' numbers in the training file.
        scores: The distance to each, as the generated checker measures it.
        distances: Those that the search reported, if the certificate has them.
    """

    leaders: Sequence[str]
    votes: Mapping[str, int]
    is_determined: bool
    rows: Sequence[int]
    metric: str
    scores: Sequence[Ratio]
    distances: list[Fraction | float] | None

    @classmethod
    def of(cls, confirmed: Confirmed) -> "ClaimedVote":
        claim, data = confirmed.fields.object("claim"), confirmed.prepared.points
        rows, distances = claim.distinct("rows", len(data)), None
        scores = list(map(generated.scores(data.index, read_question(claim, data)), rows))
        if "reported_distances" in claim:
            reported = claim.numbers_or_nulls("reported_distances", len(rows))
            distances = [math.inf if x is None else x for x in reported]
        return cls(
            leading_classes(claim, data, dict(zip(rows, scores, strict=True))),
            dict(Counter(data.labels[row] for row in rows)),
            claim.flag("determined"),
            [confirmed.prepared.rows[row] for row in rows],
            claim.text("metric"),
            scores,
            distances,
        )

    def has_distances(self, stated: Sequence[float]) -> bool:
        """Return whether these are the reported distances or, if none were, could have been."""
        if self.distances is not None or len(stated) != len(self.scores):
            return self.distances == stated
        claims = (("Near", ratio(Fraction(x))) if x < math.inf else ("Overflow",) for x in stated)
        pairs = zip(self.scores, claims, strict=True)
        return all(generated.check_distance(constant(self.metric), *pair) for pair in pairs)


class ClaimedBracket(NamedTuple):
    """The outcome of a radius, in the file's own units. An end that is `None` is infinite.

    Attributes:
        centre, limits, example: For each numeric feature, and then for each one-hot column that
            the bracket speaks of. `example` is empty if there is none. `centre` is `None` where a
            pipeline fills the cell in, and `example` where the cell is missing.
        example_leaders: The classes that lead the vote at the example.
    """

    label: str | None
    lower: Fraction | None
    upper: Fraction | None
    is_exact: bool
    centre: Sequence[Fraction | None]
    limits: Sequence[Limit]
    example: Sequence[Fraction | None]
    example_leaders: Sequence[str]

    @classmethod
    def of(cls, confirmed: Confirmed, with_leaders: bool) -> "ClaimedBracket":
        fields, (fitted, data, *_) = confirmed.fields, confirmed.prepared
        claim, stated = fields.object("claim"), in_raw_units(fields)
        limits = read_limits(stated)
        example: list[Any] = []
        if not stated.is_null("example"):
            example = list(stated.numbers_or_nulls("example", len(limits)))
        if "raw" in fields and confirmed.query is not None:
            centre: list[Any] = fitted.filled(confirmed.query)
            for column in fitted.recipe.columns:
                if not column.is_category and centre[column.source] in dict(column.values):
                    centre[column.source] = None
        else:
            centre = list(claim.numbers("query"))
            for j, (factor, shift) in enumerate(zip(fitted.factors, fitted.shifts, strict=True)):
                unit, *sides = limits[j]
                low, high = (None if x is None else (x + shift) / factor for x in sides)
                limits[j] = Limit(unit / factor, low, high)
                for point in filter(None, (centre, example)):
                    point[j] = (point[j] + shift) / factor
        has_voters = with_leaders and not stated.is_null("example")
        voters = example_voters(claim, data) if has_voters else ()
        leading = leaders(data.labels[row] for row in voters)
        lower, upper = map(stated.number_or_null, ("lower", "upper"))
        label, is_closed = claim.text_or_null("label"), is_exact(fields, data)
        return cls(label, lower, upper, is_closed, centre, limits, example, leading)


class Claim(NamedTuple):
    """A valid certificate.

    Attributes:
        data: The place of its training data in the list that was given to `confirm_all`.
        question: Its kind and settings, in words.
        sentence: What it shows, in words.
        query: Its query, and the training row that it leaves out, if any. A pruning has none.
        outcome: A `ClaimedVote`, a `ClaimedBracket`, or the rows that a pruning keeps.
    """

    name: str
    data: int
    model: StatedModel
    kind: str
    question: str
    sentence: str
    is_voted_by_hand: bool = False
    query: tuple[QueryKey, int | None] | None = None
    outcome: Any = None


class Task(NamedTuple):
    """A certificate to confirm. `name` and `data` are as in `Claim`, and `order` as for `lift`."""

    name: str
    certificate: Any
    data: int
    order: Sequence[str]


def confirm_all(
    tasks: Sequence[Task], data: Sequence[RawData | TrainingData], for_answers: bool, jobs: int
) -> Iterator[Claim | InvalidCertificate]:
    """Yield each task's claim, or why it has none, in order.

    Only with `for_answers` does an outcome have all that a table of answers may hold.
    """
    work = partial(_confirm_one, data, for_answers)
    if min(jobs, len(tasks)) < 2:
        yield from map(work, tasks)
        return
    # Forking is unsafe beside the thread that draws the progress bar.
    pool = ProcessPoolExecutor(min(jobs, len(tasks)), get_context("spawn"), _start_worker, (work,))
    try:
        size = min(1 + len(tasks) // (jobs * _CHUNKS_PER_WORKER), 64)
        yield from pool.map(_run_in_worker, tasks, chunksize=size)
    finally:
        pool.shutdown(cancel_futures=True)


def _confirm_one(
    data: Sequence[RawData | TrainingData], for_answers: bool, task: Task
) -> Claim | InvalidCertificate:
    try:
        certificate = lift(task.certificate, data[task.data], task.order)
        confirmed = confirm(certificate, data[task.data])
    except InvalidCertificate as error:
        return error
    kind, stated, model = certificate["kind"], certificate["claim"], confirmed.model
    settings = [form.format(stated[name]) for name, form in _SETTINGS.items() if name in stated]
    if (left_out := stated.get("left_out")) is not None:
        settings.append("leave-one-out")
    question = f"{kind} ({', '.join(filter(None, [*settings, model.recipe.describe()]))})"
    claim = Claim(task.name, task.data, model, kind, question, confirmed.sentence)
    if kind == "pruning":
        return claim._replace(outcome=sorted(confirmed.prepared.rows[i] for i in stated["kept"]))
    claim = claim._replace(query=(_key_of(confirmed), left_out))
    if kind == "radius":
        return claim._replace(outcome=ClaimedBracket.of(confirmed, for_answers))
    return claim._replace(
        is_voted_by_hand=has_irrational_weights(confirmed.fields.object("claim")),
        outcome=ClaimedVote.of(confirmed) if for_answers else None,
    )


def _key_of(confirmed: Confirmed) -> QueryKey:
    """Return the key of a certificate's query as the model reads it, before any other step."""
    recipe = confirmed.model.recipe
    if confirmed.query is None:
        claim, width = confirmed.fields.object("claim"), confirmed.prepared.points.width
        return query_key(nonzeros(read_query(claim, width)), (), recipe)
    read = {j: x and reread(x, recipe.numbers) for j, x in enumerate(confirmed.query.numbers)}
    return query_key(read, confirmed.query.texts, recipe)


# A worker is sent the training data once, with the function that it then applies to each task.
_work: Callable[[Task], Claim | InvalidCertificate]


def _start_worker(work: Callable[[Task], Claim | InvalidCertificate]) -> None:
    global _work
    signal(SIGINT, SIG_IGN)  # the command stops its workers itself
    _work = work


def _run_in_worker(task: Task) -> Claim | InvalidCertificate:
    return _work(task)

"""Confirming certificates, in one process or several, and what is kept of each valid one."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from signal import SIG_IGN, SIGINT, signal
from typing import Any, NamedTuple

from verified_knn.spec.certificates import InvalidCertificate, RawData, TrainingData
from verified_knn.spec.certificates.checker import confirm
from verified_knn.spec.certificates.model import StatedModel
from verified_knn.spec.certificates.older import lift
from verified_knn.spec.certificates.outcomes import ClaimedBracket, ClaimedVote, Point, query_of
from verified_knn.spec.certificates.prediction import has_irrational_weights

_SETTINGS = {
    "k": "k = {}",
    "metric": "{}",
    "weights": "{} weights",
    "norm": "norm {}",
    "r": "r = {}",
}
_CHUNKS_PER_WORKER = 50


class Task(NamedTuple):
    """`data` is a place in the list of training data, and `order` is as `lift` takes it."""

    name: str
    certificate: Any
    data: int
    order: Sequence[str]


class Claim(NamedTuple):
    """A valid certificate. `outcome` is a vote, a bracket, or the rows that a pruning keeps."""

    name: str
    data: int
    model: StatedModel
    kind: str
    question: str
    sentence: str
    is_voted_by_hand: bool
    query: tuple[Point, int | None] | None
    outcome: Any


class Checker(NamedTuple):
    """With `for_answers`, a claim has all that a table of answers may hold."""

    data: Sequence[RawData | TrainingData]
    for_answers: bool

    def results(self, tasks: Sequence[Task], jobs: int) -> Iterator[Claim | InvalidCertificate]:
        """Yield what comes of each task, in order."""
        if min(jobs, len(tasks)) < 2:
            yield from map(self.result, tasks)
            return
        # Forking is unsafe beside the thread that draws the progress bar.
        pool = ProcessPoolExecutor(min(jobs, len(tasks)), get_context("spawn"), _start, (self,))
        try:
            size = min(1 + len(tasks) // (jobs * _CHUNKS_PER_WORKER), 64)
            yield from pool.map(_result, tasks, chunksize=size)
        finally:
            pool.shutdown(cancel_futures=True)

    def result(self, task: Task) -> Claim | InvalidCertificate:
        try:
            certificate = lift(task.certificate, self.data[task.data], task.order)
            confirmed = confirm(certificate, self.data[task.data])
        except InvalidCertificate as error:
            return error
        kind, claim, model = certificate["kind"], certificate["claim"], confirmed.model
        parts = [form.format(claim[name]) for name, form in _SETTINGS.items() if name in claim]
        parts += ["leave-one-out"] * (claim.get("left_out") is not None)
        question = f"{kind} ({', '.join(filter(None, [*parts, model.recipe.describe()]))})"
        outcome: Any
        query, by_hand, outcome = None, False, None
        if kind == "pruning":
            outcome = sorted(confirmed.prepared.rows[row] for row in claim["kept"])
        else:
            query = query_of(confirmed), claim.get("left_out")
        if kind == "radius":
            outcome = ClaimedBracket.of(confirmed, self.for_answers)
        if kind == "prediction":
            by_hand = has_irrational_weights(confirmed.fields.object("claim"))
            outcome = ClaimedVote.of(confirmed) if self.for_answers else None
        said = question, confirmed.sentence, by_hand
        return Claim(task.name, task.data, model, kind, *said, query, outcome)


_checkers: list[Checker] = []  # in a worker, the one that it was started with


def _start(checker: Checker) -> None:
    signal(SIGINT, SIG_IGN)  # the command stops its workers itself
    _checkers.append(checker)


def _result(task: Task) -> Claim | InvalidCertificate:
    return _checkers[0].result(task)

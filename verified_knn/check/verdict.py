"""From files of certificates to a verdict: what is valid, of which model, and what it covers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from verified_knn._text.words import counted, listed
from verified_knn.check.claims import Claim, Task, confirm_all
from verified_knn.check.compare import (
    Matches,
    Mismatch,
    compare_answers,
    compare_kept_rows,
    match_queries,
)
from verified_knn.check.expectations import Expectations
from verified_knn.check.proposals import Proposals
from verified_knn.check.reader import TrainingFile
from verified_knn.check.search import find_readings
from verified_knn.check.statement import change_rules, describe_changes, describe_model
from verified_knn.spec.certificates import InvalidCertificate
from verified_knn.spec.certificates.model import StatedModel
from verified_knn.spec.certificates.prediction import HAND_WRITTEN_VOTE
from verified_knn.tables.options import TableError


class Verdict:
    """The outcome of checking some certificates against one training file.

    Attributes:
        results: For each certificate, its claim or why it has none.
        doubts: By the digest of a model, why it needs the consent of the person checking.
    """

    def __init__(self, proposals: Proposals, expected: Expectations) -> None:
        self._proposals, self._expected = proposals, expected
        self._trainings: list[TrainingFile] = []
        self.results: list[Claim | InvalidCertificate] = []
        self.doubts: dict[str, list[str]] = defaultdict(list)

    @property
    def claims(self) -> list[Claim]:
        return [result for result in self.results if isinstance(result, Claim)]

    def check(
        self,
        entries: Sequence[tuple[str, Any]],
        for_answers: bool,
        jobs: int,
        report: Callable[[int, int], None],
    ) -> None:
        """Check certificates, each with its name. `report` is told how many are done, of all."""
        self._trainings, found = find_readings(self._proposals, entries, self._expected.on_tie)
        tasks = [each for each in found if isinstance(each, Task)]
        results = confirm_all(tasks, [it.data for it in self._trainings], for_answers, jobs)
        models: dict[object, StatedModel | InvalidCertificate] = {}
        for done, each in enumerate(found):
            report(done, len(found))
            result = next(results) if isinstance(each, Task) else each
            if isinstance(result, Claim):
                if (key := (result.model.digest, result.data)) not in models:
                    models[key] = self._judge(result.model, self._trainings[result.data])
                model = models[key]
                result = result._replace(model=model) if isinstance(model, StatedModel) else model
            self.results.append(result)

    def describe(self, most: int) -> Iterator[str]:
        """Yield lines on each model, and on the questions that its valid certificates answer."""
        by_model = defaultdict(list)
        for claim in self.claims:
            by_model[claim.model.digest, claim.data].append(claim)
        for (_, data), claims in by_model.items():
            yield from describe_model(claims[0].model, self._trainings[data], most)
            for question, count in Counter(claim.question for claim in claims).items():
                yield f"Confirmed: {count:,} of kind {question}."
            if radii := [claim for claim in claims if claim.kind == "radius"]:
                yield from describe_changes(change_rules(radii, self._trainings[data]), most)
            if count := sum(claim.is_voted_by_hand for claim in claims):
                yield f"In {counted(count, 'certificate')} the {HAND_WRITTEN_VOTE}."

    def compare(self, queries: Path | None, answers: Path | None, most: int) -> list[str]:
        """Return lines on what the files have in common with the claims, or raise `Mismatch`."""
        claims = self.claims
        first, training = claims[0], self._trainings[claims[0].data]
        # Otherwise each row could be given the K, or the rule for ties, that suits its answer.
        topic = attrgetter("data", "model", "question")
        for other in claims:
            if topic(other) != topic(first):
                fault = f"{first.name} and {other.name} differ in their question or their model"
                raise Mismatch(queries or answers, [fault])
        if first.kind == "pruning":
            if queries or not answers or len(claims) > 1:
                raise TableError("Check one pruning at a time, with its kept rows as --answers.")
            file = self._proposals.output(answers, training, is_kept_rows=True)
            return [f"{answers}: {compare_kept_rows(file, training, first)}"]
        rules = change_rules(claims, training) if first.kind == "radius" else []
        if uneven := listed([rule.name for rule in rules if rule.unit is None]):
            fault = f"The certificates differ in the unit of change or the bounds of {uneven}"
            raise Mismatch(queries or answers, [fault])

        lines, matches = [], None
        if queries:
            matches = self._match(queries, training, claims)
            lines += [f"{queries}: {line}" for line in matches.describe(training, most)]
        if answers:
            file = self._proposals.output(answers, training, is_kept_rows=False)
            lines += [f"{answers}: {x}" for x in compare_answers(file, training, claims, matches)]
        return lines

    def _judge(
        self, model: StatedModel, training: TrainingFile
    ) -> StatedModel | InvalidCertificate:
        """Return the model and note any doubts, or return an error if it contradicts an option."""
        try:
            model = self._expected.enforce(model, training)
        except InvalidCertificate as error:
            return error
        self.doubts[model.digest] += self._expected.doubts(model, training)
        return model

    def _match(self, path: Path, training: TrainingFile, claims: Sequence[Claim]) -> Matches:
        """Return the pairs under the first reading of the queries that has any."""
        model, mismatches = claims[0].model, []
        ways = list(self._proposals.queries(path, training, model.recipe))
        for queries in ways:
            try:
                matches = match_queries(queries, training, claims)
            except Mismatch as mismatch:
                mismatches.append(mismatch)
            else:
                doubts = self._expected.doubts_on_queries(model, training, matches, ways[0])
                self.doubts[model.digest] += doubts
                return matches
        raise mismatches[0]

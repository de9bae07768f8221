"""Certificates of the commands' answers, with the preparation that led to their points."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.preparation.encoder import Encoder
from verified_knn.engine.internal import PrefixSearch, PrefixVote, Table
from verified_knn.spec import SparseVectors, exact_rows
from verified_knn.spec.certificates import TrainingData, certify_predictions, record_preparation

Certificate = dict[str, Any]


class Certifier:
    """`rows` is the table that `encoder` made of `train`."""

    def __init__(self, train: Dataset, encoder: Encoder, rows: Table) -> None:
        self._train, self._encoder, self._rows = train, encoder, rows

    @cached_property
    def data(self) -> TrainingData:
        return TrainingData.from_arrays(self._encoder.exact_points(self._rows), self._train.labels)

    def of_votes(
        self, search: PrefixSearch, vote: PrefixVote, weights: str, queries: Dataset, rows: slice
    ) -> Iterator[Certificate]:
        """For these `rows` of `queries`. A tie is certified as one, whatever `--on-tie` says."""
        points = self._encoder.exact_points(search.queries)
        outcomes = zip(vote.lowest.tolist(), vote.tied.tolist(), strict=True)
        issued = certify_predictions(
            self.data,
            points if isinstance(points, SparseVectors) else exact_rows(points),
            metric=search.searcher.metric.name,
            weights=weights,
            labels=[None if tied else self._train.classes[code] for code, tied in outcomes],
            neighbors=search.rows.tolist(),
            determined=vote.determined.tolist(),
        )
        return self.with_preparation(issued, queries, range(len(queries))[rows])

    def with_preparation(
        self,
        certificates: Iterable[Certificate],
        queries: Dataset | None = None,
        positions: Sequence[int] = (),
    ) -> Iterator[Certificate]:
        """Certificate i is about the query at `positions[i]`, if it is about a query."""
        fitted = self._encoder.fitted
        for i, certificate in enumerate(certificates):
            if fitted is None:
                yield certificate
            else:
                query = None if queries is None else queries.raw_rows[positions[i]]
                yield record_preparation(certificate, self.data, fitted, query)

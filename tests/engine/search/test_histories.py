"""After any history of changes, every answer is that of a fresh model on the living rows."""

import pickle
from unittest import mock

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from numpy.testing import assert_equal
from scipy import sparse

from specs import engine_inputs as kinds
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.engine.internal import METRICS, exact
from verified_knn.engine.search import parts

seeds = st.integers(0, 2**32)
TIES = [kinds.signed_permutations, kinds.decimal_grid, kinds.few_points, kinds.multiples]
STRANGERS = [kinds.rescaled, kinds.outliers, kinds.integer_dtype, kinds.python_numbers]
EMPTY_COLUMNS = 60  # so that sparse rows are searched as such


def as_numbers(rows):
    return [[exact(value) for value in row] for row in rows]


class History(RuleBasedStateMachine):
    """An index and a classifier, beside a dict of their rows in Python's exact numbers."""

    @initialize(seed=seeds)
    def build(self, seed):
        self.random = random = np.random.default_rng(seed)
        # So few rows would be rebuilt at every turn, so most histories put that off.
        per_change = random.choice([0, 0, 1, 8])
        self.patch = mock.patch.object(
            parts, "_is_few", lambda changed, part: changed * per_change <= len(part)
        )
        self.patch.start()
        self.dim, self.is_sparse = random.choice([1, 2, 3]), random.random() < 0.3
        self.pool = random.choice(TIES)(random, 60, self.dim)
        self.metric = str(random.choice(list(METRICS)))
        options = {"metric": self.metric, "algorithm": random.choice(["kd_tree", "brute"])}
        X, y = self.pool[:30], random.choice(["b", "d"], 30)
        self.index = KNNIndex(self.stored(X), **options)
        self.model = VerifiedKNNClassifier(**options).fit(self.stored(X), y)
        self.living, self.next_id = dict(enumerate(zip(as_numbers(X), y, strict=True))), 30

    def teardown(self):
        if hasattr(self, "patch"):
            self.patch.stop()

    def stored(self, X):
        if not self.is_sparse:
            return X
        X = np.hstack([X, np.zeros((len(X), EMPTY_COLUMNS), X.dtype)])
        return X if X.dtype in (object, np.float16) else sparse.csr_array(X)

    def add(self, X):
        y = self.random.choice(["a", "b", "ccc", "d"], len(X))
        ids = self.index.add(self.stored(X)).tolist()
        self.model.partial_fit(self.stored(X), y)
        assert ids == list(range(self.next_id, self.next_id + len(X)))
        self.living |= dict(zip(ids, zip(as_numbers(X), y, strict=True), strict=True))
        self.next_id += len(X)

    def remove(self, ids):
        ids = list(ids)[: len(self.living) - 2]
        self.index.remove(ids)
        self.model.forget(ids)
        for each in ids:
            del self.living[each]

    @rule(count=st.sampled_from([1, 3, 12]))
    def add_ties_and_duplicates(self, count):
        self.add(self.pool[self.random.integers(0, 60, count)])

    @rule(kind=st.sampled_from(STRANGERS))
    def add_another_magnitude(self, kind):
        self.add(kind(self.random, 3, self.dim))

    @rule(dtype=st.sampled_from(["float16", "float32", "longdouble", "int8", "bool"]))
    def add_another_dtype(self, dtype):
        self.add(self.pool[self.random.integers(0, 60, 4)].clip(-99, 99).astype(dtype))

    @rule(count=st.sampled_from([1, 4, 15]))
    def remove_at_random(self, count):
        self.remove(self.random.permutation(list(self.living))[:count].tolist())

    @rule(count=st.sampled_from([1, 2, 10]))
    def remove_the_first_neighbours(self, count):
        query = self.stored(self.pool[-1:])
        self.remove(self.index.query(query, min(count, len(self.living)))[1][0].tolist())

    @rule(label=st.sampled_from(["a", "b", "ccc"]))
    def remove_a_class(self, label):
        self.remove(each for each, (_, its) in self.living.items() if its == label)

    @rule()
    def restart(self):
        self.index, self.model = pickle.loads(pickle.dumps((self.index, self.model)))

    @rule()
    def leave_one_out(self):
        self.compare(None)

    @invariant()
    def answers_are_those_of_a_fresh_model(self):
        self.compare(self.stored(self.pool[-4:]))

    def compare(self, Q):
        ids, (rows, labels) = np.array(list(self.living)), zip(*self.living.values(), strict=True)
        K = min(self.random.choice([1, 2, 5, 20]), len(ids) - (Q is None))
        options = {"n_neighbors": K, "weights": self.random.choice(["uniform", "distance"])}
        X = np.array(rows, object)
        X = X.astype(float) if all(abs(x) < 1e308 and x == float(x) for x in X.flat) else X
        fresh = VerifiedKNNClassifier(metric=self.metric, **options).fit(self.stored(X), labels)
        ours, theirs = self.model.set_params(**options).decide(Q), fresh.decide(Q)
        assert_equal(self.model.classes_, fresh.classes_)
        assert_equal(self.model.label_codes_, fresh.label_codes_)
        assert_equal(ours.neighbors, ids[theirs.neighbors])
        for field in ("labels", "determined", "distances", "votes"):
            assert_equal(getattr(ours, field), getattr(theirs, field), field)
        with_ties = [
            it.nearest(Q if Q is None else it.schema.read(Q), K, fresh.label_codes_)
            for it in (self.index.searcher, fresh.index_.searcher)
        ]
        assert_equal(*with_ties)

        assert_equal(self.index.query(Q, K), (theirs.distances, ours.neighbors))
        ball = Q, theirs.distances[:, -1], self.random.random() < 0.7
        starts, found, distances = fresh.index_.radius_graph(*ball)
        assert_equal(tuple(self.index.radius_graph(*ball)), (starts, ids[found], distances))
        assert_equal(self.index.count_within(*ball), np.diff(starts))
        assert_equal(self.index.ids, ids)
        assert as_numbers(self.index.data[:, : self.dim]) == list(rows)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=settings().max_examples // 7, stateful_step_count=8)

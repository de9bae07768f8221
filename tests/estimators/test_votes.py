"""Every kind of vote against a brute force over all valid choices of neighbours."""

import itertools
from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from verified_knn import VerifiedKNNClassifier, VerifiedRadiusNeighborsClassifier

N, M, OUTPUTS = 8, 4, 2
CLASS_WEIGHTS = [
    None,
    "balanced",
    {0: 1, 1: 2, 2: 3},
    {0: 0.1, 1: 0.2, 2: 0.3},  # as doubles, 0.1 + 0.1 is 0.2, and 3 * 0.1 is not 0.3
    {0: 1, 1: 1 + Fraction(1, 10**30), 2: Fraction(1, 2)},
]


def tenths(distances):
    """Coarse, so that sums tie or nearly tie. Far rows get nothing, unless all are as far."""
    return np.where(distances > distances[:, :1] + 1, 0, np.where(distances < 1.5, 0.3, 0.1))


@pytest.fixture(autouse=True)
def long_decimals():
    with localcontext(prec=100):
        yield


def decimal(number):
    top, bottom = number.as_integer_ratio()
    return Decimal(top) / bottom


def distance(metric, a, b):
    gaps = [abs(x - y) for x, y in zip(a, b, strict=True)]
    if metric == "euclidean":
        return Decimal(sum(gap * gap for gap in gaps)).sqrt()
    if metric == "cosine":
        norms = Decimal(int(np.dot(a, a) * np.dot(b, b))).sqrt()
        return 1 - int(np.dot(a, b)) / norms if norms else Decimal(1)
    return Decimal(sum(gaps))


def problem(random, form, leave_one_out):
    """The metric, the arguments of `fit` and of a query, and each query's true distances by row."""
    metric = form.removeprefix("sparse ")
    points = random.integers(-2, 3, (N + M, random.integers(1, 3) + (metric == "cosine")))
    points[N // 2 : N] = points[random.integers(0, N // 2, N // 2)]  # twins make ties common
    truth = [[distance(metric, a, b) for b in points[:N].tolist()] for a in points.tolist()]
    stored = np.ones((N + M, N), bool)
    wide = np.pad(points, ((0, 0), (0, 99)))  # or the engine would make it dense
    table = sparse.csr_array(wide) if form.startswith("sparse") else points
    if metric == "precomputed":
        table = random.integers(0, 4, (N + M, N))  # neither symmetric nor 0 on the diagonal
        truth = [list(map(Decimal, row)) for row in table.tolist()]
        if form.startswith("sparse"):
            stored[np.arange(N + M), random.integers(0, N, N + M)] = False
            table = sparse.csr_array((table[stored], stored.nonzero()), shape=stored.shape)
    queries = range(N) if leave_one_out else range(N, N + M)
    truths = [
        {row: truth[i][row].quantize(Decimal("1e-90")) for row in range(N) if stored[i, row]}
        for i in queries
    ]
    for i, each in zip(queries, truths, strict=True):
        each.pop(i, None)
    return metric, table[:N], None if leave_one_out else table[N:], truths


def weights_of(weights, distances, reported):
    if callable(weights):
        return [decimal(it) for it in weights(reported[None])[0].tolist()]
    if weights == "uniform":
        return [Decimal(1)] * len(distances)
    return [Decimal(d == 0) if 0 in distances else 1 / d for d in distances]


def totals_of(labels, weights, class_weight):
    totals = Counter()
    for label, weight in zip(labels.tolist(), weights, strict=True):
        totals[label] += weight * class_weight[label]
    return totals


def leaders_of(totals):
    return sorted(c for c in totals if max(totals.values()) - totals[c] < Decimal("1e-70"))


def weight_of_each_class(class_weight, y):
    counts = Counter(y.tolist())
    if class_weight == "balanced":
        return {c: Decimal(len(y)) / (len(counts) * count) for c, count in counts.items()}
    return {c: decimal((class_weight or {}).get(c, 1)) for c in counts}


def check_answers(model, Q, rows, totals):
    """`totals[output][i]` are the right votes of query i's neighbours `rows[i]`."""
    decisions, shares = model.decide(Q), model.predict_proba(Q)
    lowest = model.set_params(on_tie="lowest").predict(Q)
    nearest = model.set_params(on_tie="nearest").predict(Q)
    for output, i in itertools.product(range(OUTPUTS), range(len(rows))):
        classes, votes = model.classes_[output], totals[output][i]
        assert decisions[output].neighbors[i].tolist() == rows[i]
        if not rows[i]:
            assert decisions[output].labels[i] is None
            assert lowest[i, output] == nearest[i, output] == -1
            continue
        leaders, share = leaders_of(votes), shares[output][i]
        assert decisions[output].labels[i] == (leaders[0] if len(leaders) == 1 else None)
        assert classes[share == share.max()].tolist() == leaders
        expected = [float(votes[c] / votes.total()) for c in classes]
        assert np.abs(share - expected).max() < 1e-14
        assert lowest[i, output] == leaders[0]
        in_order = classes[model.label_codes_[rows[i], output]]
        assert nearest[i, output] == next(c for c in in_order if c in leaders)


FORMS = ["euclidean", "manhattan", "cosine", "precomputed"]
FORMS += [f"sparse {metric}" for metric in FORMS]


@pytest.mark.parametrize("weights", ["uniform", "distance", tenths])
@pytest.mark.parametrize("form", FORMS)
def test_the_vote_of_the_nearest(form, weights):
    random, seen = np.random.default_rng(0), Counter()
    for class_weight, leave_one_out, _ in itertools.product(CLASS_WEIGHTS, (False, True), range(4)):
        metric, X, Q, truths = problem(random, form, leave_one_out)
        K, y = int(random.integers(1, 7)), random.integers(0, 3, (N, OUTPUTS))
        model = VerifiedKNNClassifier(K, metric=metric, weights=weights, class_weight=class_weight)
        alone = model.fit(X, y[:, 0]).decide(Q)
        if isinstance(class_weight, dict):
            model.set_params(class_weight=[class_weight] * OUTPUTS)
        decisions = model.fit(X, y).decide(Q)
        assert alone.labels == decisions[0].labels
        assert alone.determined.tolist() == decisions[0].determined.tolist()

        rows = [sorted(truth, key=truth.get)[:K] for truth in truths]
        totals = [[] for _ in range(OUTPUTS)]
        for output, (i, truth) in itertools.product(range(OUTPUTS), enumerate(truths)):
            by_class, kth = weight_of_each_class(class_weight, y[:, output]), truth[rows[i][-1]]
            by_place = weights_of(weights, [truth[row] for row in rows[i]], alone.distances[i])
            inside = [row for row in rows[i] if truth[row] < kth]
            boundary = [row for row in truth if truth[row] == kth]
            votes = [
                totals_of(y[[*inside, *choice], output], by_place, by_class)
                for choice in itertools.combinations(boundary, K - len(inside))
            ]
            totals[output].append(votes[0])
            outcomes = {it[0] if len(it) == 1 else None for it in map(leaders_of, votes)}
            assert decisions[output].determined[i] == (len(outcomes) == 1)
            seen[decisions[output].labels[i] is None, len(outcomes) == 1] += 1
        check_answers(model, Q, rows, totals)
    assert len(seen) == 4  # tied or not, and determined or not


@pytest.mark.filterwarnings("ignore:.*Outlier label -1")
@pytest.mark.parametrize("weights", ["uniform", "distance", tenths])
@pytest.mark.parametrize("form", FORMS)
def test_the_vote_within_a_radius(form, weights):
    random, seen = np.random.default_rng(1), set()
    for leave_one_out in [False, True] * 10:
        metric, X, Q, truths = problem(random, form, leave_one_out)
        radius, y = random.choice([0, 0.5, 1, 2]), random.integers(0, 3, (N, OUTPUTS))
        model = VerifiedRadiusNeighborsClassifier(
            radius, metric=metric, weights=weights, outlier_label=-1
        )
        decisions = model.fit(X, y).decide(Q)[0]
        rows = [[row for row in sorted(it, key=it.get) if it[row] <= radius] for it in truths]
        by_place = [
            weights_of(weights, [truth[row] for row in found], reported) if found else []
            for truth, found, reported in zip(truths, rows, decisions.distances, strict=True)
        ]
        totals = [
            [totals_of(column[r], w, [1] * 3) for r, w in zip(rows, by_place, strict=True)]
            for column in y.T
        ]
        check_answers(model, Q, rows, totals)
        assert decisions.determined.all()
        seen |= {min(len(leaders_of(votes)), 2) for votes in totals[0]}
    assert seen == {0, 1, 2}  # outliers, winners and ties


def test_a_tie_is_not_determined_if_any_class_could_win():
    """Classes a and b tie. Row 3 could come third instead of row 2, and wins if it is heavy."""
    X, y = [[0], [0], [1], [1], [1]], ["a", "b", "c", "d", "c"]
    for heavy, determined in (1, True), (3, True), (4, False):
        weights = {"a": 3, "b": 3, "c": 1, "d": heavy}
        decisions = VerifiedKNNClassifier(3, class_weight=weights).fit(X, y).decide([[0]])
        assert (decisions.labels, decisions.determined.tolist()) == ([None], [determined])


def test_several_outputs_of_rows_that_the_kernels_cannot_hold():
    X = np.array([[0], [10**400], [-(10**400)], [10**400]], object)
    y = [[0, 5], [0, 5], [1, 5], [0, 5]]
    for Q, determined in ([[0]], [False]), (None, [False, True, True, True]):
        first, second = VerifiedKNNClassifier(2).fit(X, y).decide(Q)
        assert first.determined.tolist() == determined
        assert second.determined.all()


def test_weights_by_rank_are_not_called_determined_among_equidistant_rows():
    def by_rank(distances):
        return np.broadcast_to([4, 2, 1], distances.shape)

    X, y = [[-1], [1], [5]], ["a", "b", "b"]
    nearest = VerifiedKNNClassifier(3, weights=by_rank)
    for model in nearest, VerifiedRadiusNeighborsClassifier(9, weights=by_rank):
        decisions = model.fit(X, y).decide([[0], [-0.5]])
        assert decisions.labels == ["a", "a"]
        assert decisions.determined.tolist() == [False, True]


@pytest.mark.parametrize(
    ("returned", "label"),
    [
        ([0.1, 0.2, 0.1 + 0.2], "b"),  # in doubles the sums are equal
        ([0.25, 0.5, 0.75], None),
        ([1e308, 1e308, 1.7e308], "a"),
        ([1e300, 5e-324, 1e300], "a"),
        ([2**60, 0.5, 2**60 + 1], "b"),
        ([Fraction(1, 3), Fraction(1, 6), Decimal("0.5")], None),
        ([np.inf, 7, np.inf], None),
        ([1e308, 1e308, np.inf], "b"),
        ([True, False, True], None),
    ],
)
def test_what_a_function_returns_is_summed_exactly(returned, label):
    for kind in VerifiedKNNClassifier, VerifiedRadiusNeighborsClassifier:
        model = kind(3, weights=lambda distances: [returned]).fit([[1], [2], [3]], list("aab"))
        assert model.decide([[0]]).labels == [label]
        assert model.predict_proba([[0]]).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda d: 2.5 - d, "returned -0.5 for neighbour 1 of query 1"),
        (lambda d: np.where(d > 2, np.nan, d), "returned nan for neighbour 1 of query 1"),
        (lambda d: d < 2, "0 to every neighbour of query 1"),
        (lambda d: d[:, 0], r"in shape \(2, 2\), but returned shape \(2,\)"),
        (lambda d: None, r"returned shape \(\)"),
        (lambda d: d + 1j, r"returned 1j for neighbour 0 of query 0"),
        (lambda d: np.ma.log(d), "masked cell"),
    ],
)
def test_bad_weights_are_refused_with_their_place(function, message):
    with pytest.raises(ValueError, match=message):
        VerifiedKNNClassifier(2, weights=function).fit([[0], [1]], [0, 1]).predict([[0], [3]])


def test_a_function_cannot_change_the_distances():
    def in_place(distances):
        distances[:] = 7
        return distances

    model = VerifiedKNNClassifier(2, weights=in_place).fit([[0], [1]], [0, 1])
    assert model.decide([[0]]).distances.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ({"a": 0}, "gives 0 to class 'a'"),
        ({"a": -1}, "gives -1 to class 'a'"),
        ({"a": np.nan}, "gives nan"),
        ({"a": np.inf}, "gives inf"),
        ({"a": "2"}, "gives '2'"),
        ({"A": 2}, "has 'A', which is not a class of y, and lacks the class 'a'"),
        ({"a": 1e-200}, "class 'b' over 1e100 times as heavy as class 'a'"),
        ([{}, {}], "each of the 1 columns of y"),
        ([1, 2], "is not offered"),
    ],
)
def test_bad_class_weights_are_refused(class_weight, message):
    with pytest.raises(ValueError, match=f"^class_weight.*{message}"):
        VerifiedKNNClassifier(1, class_weight=class_weight).fit([[0], [1]], ["a", "b"])


def test_balanced_weights_are_fractions_so_that_a_vote_of_all_rows_ties():
    y = [0] * 3 + [1] * 7 + [2] * 11
    model = VerifiedKNNClassifier(21, class_weight="balanced").fit(np.arange(21)[:, None], y)
    assert model.class_weight_ == [Fraction(7, 3), 1, Fraction(7, 11)]
    assert model.decide([[0]]).labels == [None]
    assert len(set(model.predict_proba([[0]])[0])) == 1

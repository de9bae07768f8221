"""The compiled long accumulator agrees with its model in Coq, limb for limb."""

from random import Random

import pytest

from tests.support import accumulators as compiled
from tests.support.accumulators import LARGEST, MOST_ADDITIONS, bits_of, hard_terms
from verified_knn.engine.exact import accumulator


@pytest.fixture
def model(coq):
    return lambda *call: coq(["accumulator", *call])


class Both:
    """An accumulator of the kernel's and one of the model's, compared after each operation."""

    def __init__(self, model, factors):
        self.model, self.modelled = model, model("new", factors)
        self.before, self.total, self.after = accumulator.new_accumulators(3, factors)
        assert self.total.tolist() == self.modelled
        self.clear()

    def compare(self):
        assert self.total.tolist() == self.modelled
        assert not self.before.any()
        assert not self.after.any()
        assert compiled.sign_of(self.total) == self.model("sign_of", self.modelled)

    def clear(self):
        compiled.clear(self.total)
        self.modelled = self.model("clear", self.modelled)
        self.compare()

    def add_products(self, terms):
        for times, a, b in terms:
            compiled.add_product(self.total, times, a, b)
            self.modelled = self.model("add_product", self.modelled, times, bits_of(a), bits_of(b))
            self.compare()

    def normalize(self):
        sign, self.modelled = self.model("normalize", self.modelled)
        assert compiled.normalize(self.total) == sign
        self.compare()
        digits, exponent = self.model("top_digits", self.modelled)
        assert compiled.top_digits(self.total) == (pytest.approx(digits, rel=2**-52), exponent)

    def add_multiple(self, sign, a, b):
        compiled.add_multiple(self.total, sign, a.total, b.total)
        self.modelled = self.model("add_multiple", self.modelled, sign, a.modelled, b.modelled)
        self.compare()


def test_the_constants_are_those_in_coq(model):
    kernel = [2**accumulator._BITS, accumulator._LIMBS, accumulator.LOWEST, MOST_ADDITIONS]
    assert model("constants") == kernel


@pytest.mark.parametrize("seed", range(20))
def test_sums_agree(model, seed):
    random, both = Random(seed), Both(model, 1)
    for _ in range(20):
        both.add_products(hard_terms(random))
        for operation in (both.normalize, both.clear):
            if random.random() < 0.6:
                operation()


@pytest.mark.parametrize("seed", range(12))
def test_products_of_three_agree(model, seed):
    random = Random(seed)
    a, b, c, pair, total = (Both(model, factors) for factors in (1, 1, 1, 3, 3))
    for factor in (a, b, c):
        factor.add_products(hard_terms(random))
        factor.normalize()
    pair.add_multiple(random.choice([-1, 1]), a, b)
    pair.normalize()
    total.add_multiple(random.choice([-1, 1]), pair, c)
    total.add_multiple(random.randint(-1, 1), c, pair)
    total.normalize()


def test_the_fullest_limbs_and_their_cube_agree(model):
    full, square, cube = (Both(model, factors) for factors in (1, 3, 3))
    full.add_products([(-2, LARGEST, LARGEST), (1, 5e-324, 5e-324)])
    full.total[2:] *= MOST_ADDITIONS // 2  # as if those two had been added so many times
    full.modelled = full.total.tolist()
    full.compare()
    full.normalize()
    square.add_multiple(1, full, full)
    square.normalize()
    cube.add_multiple(-1, square, full)
    cube.normalize()


def test_carries_out_of_the_span_agree(model):
    """Only millions of additions would make such limbs."""
    random, both = Random(0), Both(model, 1)
    sizes = [0, 1, 2**32 - 1, 2**32, 2**62 - 1, 2**62]
    for _ in range(300):
        limbs = [random.choice([-1, 1]) * random.choice(sizes) for _ in range(random.randint(1, 4))]
        first = random.choice([4, 70, 136 - len(limbs)])
        both.clear()
        both.total[:2] = first, first + len(limbs)
        both.total[first : first + len(limbs)] = limbs
        both.modelled = both.total.tolist()
        both.compare()
        both.normalize()


def test_the_searches_agree(model):
    random = Random(0)
    for _ in range(2000):
        floor, is_between, near = compiled.hard_search(random)
        modelled = model("round_both_ways", 2 * bits_of(floor) + is_between, 100, bits_of(near))
        found = compiled.round_both_ways(floor, is_between, near)
        assert list(map(bits_of, found)) == modelled, (floor, is_between, near)


def test_the_model_refuses_to_overflow_or_to_leave_its_limbs(model):
    """The theorems say that it never refuses, which would be empty if it could not."""
    one, largest = bits_of(1.0), bits_of(LARGEST)
    assert model("add_product", [2, 140] + [2**63 - 1] * 138, 1, one, one) is None
    assert model("add_product", [135, 0] + [0] * 133, 1, largest, largest) is None
    assert model("sign_of", [2, 4, 2**32, 2**63 - 1]) is None
    assert model("normalize", [2, 4, 1, 1]) is None
    assert model("top_digits", [2, 4, 1, 1]) is None
    assert model("round_both_ways", -1, 100, 3) is None

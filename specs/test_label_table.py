"""LabelTable.v, and the AVL tree of Coq's standard library under it."""

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule

from specs.strategies import labels, points, problems
from verified_knn import spec
from verified_knn.reference import LabelTable, lookup_labels
from verified_knn.reference.label_table import compare_points

keys = st.lists(st.integers(0, 3), max_size=3).map(tuple)  # of any length: prefixes occur


@given(problems(), st.data())
def test_lookup_labels_correct(p, data):
    """If every point has a label, the lookup pairs each with its own: `ClassesOf`."""
    asked = data.draw(st.lists(st.sampled_from(p.data)))
    found = lookup_labels(LabelTable.from_items(p.rows), asked)
    spec.check_classes_of(dict(p.rows), asked, found)


@given(keys, keys)
def test_points_are_ordered_by_their_first_difference_or_else_by_length(v, w):
    differences = [a - b for a, b in zip(v, w, strict=False) if a != b]
    deciding = differences[0] if differences else len(v) - len(w)
    assert compare_points(v, w) == max(-1, min(1, deciding))


def checked_height(tree):
    """The true height, after checking the stored one and the balance at every node."""
    if tree is None:
        return 0
    left, right = checked_height(tree.left), checked_height(tree.right)
    assert abs(left - right) <= 2
    assert tree.height == 1 + max(left, right)
    return tree.height


@given(st.permutations(range(40)))
def test_the_avl_tree_stays_ordered_and_balanced(order):
    table = LabelTable()
    for x in order:
        table = table.add((x,), -x)
        checked_height(table.root)
    assert table.elements() == tuple(((x,), -x) for x in range(40))


class TablesAgainstDicts(RuleBasedStateMachine):
    """Every version of the table stays equal to its own dict, whatever is added to it later."""

    versions = Bundle("versions")

    def __init__(self):
        super().__init__()
        self.history = []

    @initialize(target=versions, pairs=st.lists(st.tuples(keys, labels)))
    def from_items(self, pairs):
        self.history.append((LabelTable.from_items(pairs), dict(pairs)))
        return self.history[-1]

    @rule(target=versions, version=versions, point=keys, label=labels)
    def add(self, version, point, label):
        table, model = version
        self.history.append((table.add(point, label), model | {point: label}))
        return self.history[-1]

    @rule(version=versions, point=keys | points(1))
    def find(self, version, point):
        table, model = version
        assert table.find(point) == model.get(point)

    @invariant()
    def every_version_is_intact(self):
        for table, model in self.history:
            assert table.elements() == tuple(sorted(model.items()))
            checked_height(table.root)


TestTablesAgainstDicts = TablesAgainstDicts.TestCase
TestTablesAgainstDicts.settings = settings(stateful_step_count=15)

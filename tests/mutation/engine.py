"""Which lines of the engine are mutated: its error bounds, and its exact comparisons."""

import ast
import re
from pathlib import Path

from tests.mutation.mutants import first_change, mutants

ENGINE = Path("verified_knn/engine")
AS_IN_COQ = "tests/differential/test_error_bounds.py"
FILTERS = "specs/test_engine_filters.py"
EXACT_STAGE = "specs/test_engine_exact_stage.py"
COSINE = "tests/engine/metrics/test_cosine.py"
SUMS = "tests/engine/exact/test_sums.py"
PATHS = "tests/engine/filters/test_scan.py"


def only(words, *files, kernels=""):
    """The tests that have these words, and the kernels that hold the mutated lines."""
    return (*files, "-k", words), tuple(kernels.split())


ARITHMETIC = only("two_sum or two_product or an_expansion", EXACT_STAGE)
SCORES = only(
    "(double_double or a_length) and not cosine",
    EXACT_STAGE,
    kernels="_score_candidates _sum _round_lengths _round_the_rest",
)
ORDER = only("true_order and not cosine", EXACT_STAGE, kernels="sort_exactly _number_levels")
COSINE_SCORES = only("cosine and a_length", EXACT_STAGE, kernels="_estimate_all")
COSINE_ORDER = only("cosine and true_order", EXACT_STAGE, kernels="sort_exactly _number_levels")
RADIUS = only("(a_search or rounded or within or approximate) and not kd_tree", AS_IN_COQ, FILTERS)
SCAN = "_scan fill_int8 fill_int16 fill_float32"
QUANTIZED = only("quantized or int16", AS_IN_COQ, FILTERS, kernels=SCAN)
IN_BYTES = "8_bit or int8_", AS_IN_COQ, FILTERS

# A line is mutated if the pattern is found in "its function: its text".
TARGETS = {
    ENGINE / file: targets
    for file, targets in {
        # A slightly different value of these is as good, and no theorem says which to take.
        "error_bounds.py": {r"^(?!: (COSINE_|UNIT_TAG))": only("constant", AS_IN_COQ)},
        "search/segments/base.py": {r"^(reach|sure|_margin_squared):": RADIUS},
        "search/segments/dense.py": {r"^(reach|filter_scores):": RADIUS},
        "search/segments/sparse.py": {r"^filter_scores:|bases =": RADIUS},
        "filters/candidates.py": {
            r"lists\.margin": only("a_search", AS_IN_COQ, kernels="_list _search")
        },
        "filters/brute.py": {r"unit =": QUANTIZED},
        "filters/pending.py": {r"^limit:.*lowered =": only("limit", AS_IN_COQ, kernels="_scan")},
        "filters/quantize.py": {
            r"quantizer\.error|INT16_|-error|- clamp": QUANTIZED,
            r"INT8_(ROOM|FLOOR$|PAIR|LENGTH)|miss\b": only(*IN_BYTES, kernels="fill_int8"),
        },
        "filters/tiles.py": {
            r"^_score_(int16|float32):.*offsets [-+]": QUANTIZED,
            r"^_score_int8: +(near|by_point|product|store)": only(*IN_BYTES, kernels="_scan"),
        },
        "filters/rescore.py": {
            r"^_pair_up:.*nearer": only("tie or quantized", PATHS, FILTERS, kernels="_pair_up"),
            r"^_list:.*(per_row \*|failed\[)": only("tie or guess", PATHS, kernels="_list"),
        },
        "runtime/error_free.py": {
            r"^(two_sum|two_product|grow|add_product|leading):": ARITHMETIC,
            r"^add_double_double:": SCORES,
        },
        "metrics/euclidean.py": {r"^_double_double_term:": SCORES, r"^_exact_term:": ORDER},
        "metrics/folds.py": {r"^_larger_pair:": SCORES, r"^(_exact_gap|_expand_\w+):": ORDER},
        "exact/double_double.py": {r"^(_add_axis|_score_candidates|_round_lengths):": SCORES},
        "exact/squares.py": {
            r"^(_take|_add|_sum_squares):|^_sharpen:.*(_take|two_sum|bins\[4|error_bound)": only(
                "bin", SUMS, kernels="_sharpen"
            )
        },
        "exact/anchored.py": {r"^_exact_gaps:.*own": only("gap", SUMS)},
        "exact/expansions.py": {r"^_compare:": ORDER, r"^compare_with_length:": SCORES},
        "exact/sort.py": {
            r"^_clear_gap:": only("clear_gap", EXACT_STAGE),
            r"^(compare|_in_order|_precedes):": ORDER,
        },
        "exact/cosine.py": {
            r"^_write_if_clear:.*error_bound|NEXT_DOUBLE\b.*high": COSINE_SCORES,
            r"^_compare:": COSINE_ORDER,
        },
        "exact/dots.py": {r"^are_surely_equal:": only("surely_equal", SUMS)},
    }.items()
}

# Each mutant costs a compilation, so an operator gives way only to those nearest to it.
SWAPS = """Add_Sub Sub_Add Mul_Div Div_Mul Lt_LtE Lt_Gt LtE_Lt LtE_GtE Gt_GtE Gt_Lt GtE_Gt
    GtE_LtE Eq_NotEq NotEq_Eq"""
CHOSEN = re.compile(
    rf"Operator_({'|'.join(SWAPS.split())}|Delete_\w+)$|AddNot|With(Or|And|True|False)|Number|ZeroIter"
)

# The value that takes away each margin. A property must notice, without the comparison with Coq.
NO_MARGIN = {
    "filter_margin": ("1.0", only("keeps_nearest and kd_tree", FILTERS)),
    "filter_floor": ("0.0", only("keeps_nearest and kd_tree", FILTERS)),
    "sparse_margin": ("1.0", only("suffice and sparse", FILTERS)),
    "ROUNDOFF": ("0.0", only("keeps_rounded and brute", FILTERS)),
    "UNIT_MARGIN": ("1.0", only("suffice and cosine", FILTERS)),
    "UNIT_FLOOR": ("0.0", only("suffice and cosine", FILTERS)),
    "UNIT_TAG": ("0.0", only("told_apart", COSINE)),
    "COSINE_ERROR": ("0.0", COSINE_SCORES),
    "QUANTIZED_UNDERFLOW": ("0.0", only("quantized", FILTERS, kernels=SCAN)),
    "INT16_SMALLEST_NORM": ("0.0", only("int16", FILTERS, kernels=SCAN)),
    "INT8_FLOOR": ("0.0", only("int8_", FILTERS, kernels="fill_int8")),
    "int16_slack": ("0", only("quantized", FILTERS, kernels=SCAN)),
    "float32_error": ("0.0", only("quantized", FILTERS, kernels=SCAN)),
    "CROSS_TERM_ERROR": ("0.0", SCORES),
    "anchored_error": ("0.0", only("anchored", EXACT_STAGE)),
    "LOW_PARTS_ERROR": ("0.0", only("clear_gap", EXACT_STAGE)),
    "NEXT_DOUBLE": ("0.0", SCORES),
    "weight_sum_error": ("0.0", only("weight_sum", EXACT_STAGE)),
}


def rounds(file):
    """The file's mutants, in lists that each come with the suite that should kill them."""
    source = file.read_text()
    for pattern, suite in TARGETS[file].items():
        found = mutants(source, CHOSEN.search, lines_matching(pattern, source))
        if not found:
            raise SystemExit(f"{file} has nothing to mutate that matches {pattern}.")
        yield found, suite
    if file.name == "error_bounds.py":
        for name, (value, suite) in NO_MARGIN.items():
            yield [with_value(source, name, value)], suite


def lines_matching(pattern, source):
    owners = {
        line: node.name
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef)
        for line in range(node.lineno, node.end_lineno + 1)
    }
    return {
        line
        for line, text in enumerate(source.splitlines(), 1)
        if re.search(pattern, f"{owners.get(line, '')}: {text}")
    }


def with_value(source, name, value):
    """The mutant in which a constant has this value, or a function returns it."""
    values = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            values[node.name] = node.body[-1].value
        elif isinstance(node, ast.Assign):
            sides = (getattr(side, "elts", [side]) for side in (*node.targets, node.value))
            values |= {target.id: old for target, old in zip(*sides, strict=True)}
    old, lines = values[name], source.splitlines(keepends=True)
    line = lines[old.lineno - 1]
    lines[old.lineno - 1] = line[: old.col_offset] + value + line[old.end_col_offset :]
    return first_change(source, "".join(lines))

"""Which lines of the engine are mutated: its error bounds, and its exact comparisons."""

import ast
import re
from pathlib import Path

from tests.mutation.mutants import first_change, mutants

AS_IN_COQ = "tests/differential/test_error_bounds.py"
FILTERS = "specs/test_engine_filters.py"
EXACT_STAGE = "specs/test_engine_exact_stage.py"
ACCUMULATOR = "specs/test_engine_accumulator.py"
SUMS = "tests/engine/exact/test_sums.py"
PATHS = "tests/engine/filters/test_scan.py"
WITHIN = "tests/engine/search/test_within.py"
WRONG_SIGNS = "tests/engine/exact/test_differences.py"


def only(words, *files, kernels=""):
    """The tests that have these words, and the kernels that hold the mutated lines."""
    return (*files, "-k", words), tuple(kernels.split())


TIES = "_order _measure"
SCORES = only(
    "double_double_sound or flushed or scaled_into", EXACT_STAGE, SUMS, kernels="_double_doubles"
)
ANCHORED = only("anchored", EXACT_STAGE, SUMS, kernels="_squares _dots")
COSINES = only(
    "anchored_dot or cosine_estimate or unit_ or an_inner_product or cosines_of_any_size",
    EXACT_STAGE,
    SUMS,
    kernels="_dots _write_factors",
)
LENGTHS = only("length or adjacent", EXACT_STAGE, kernels="sort_by_estimates")
DIFFERENCES = only(
    "difference or gap_error or axis or axes or dropped", WRONG_SIGNS, EXACT_STAGE, kernels=TIES
)
ORDER = only(
    "true_order or a_length_is or narrower or unit_ or test_sums", EXACT_STAGE, SUMS, kernels=TIES
)
RADIUS = only(
    "(a_search or rounded or within or approximate or checked) and not kd_tree",
    *(AS_IN_COQ, WITHIN, FILTERS),
)
SCAN = "_scan fill_int8 fill_int16 fill_float32"
QUANTIZED = only("quantized or int16", AS_IN_COQ, FILTERS, kernels=SCAN)
IN_BYTES = "8_bit or int8_", AS_IN_COQ, FILTERS

# A line is mutated if the pattern is found in "its function: its text".
TARGETS = {
    Path("verified_knn", file): targets
    for file, targets in {
        "engine/error_bounds.py": {r".": only("constant", AS_IN_COQ)},
        "engine/search/layout.py": {r"^(reach|sure):": RADIUS},
        "engine/search/metric_layouts.py": {
            # The scores of sets are exact, so their `score_at` has no bound to mutate.
            r"^score_at:(?!.*lengths, 2\))|^place:.*(slack =|2 \* sizes)": RADIUS
        },
        "engine/search/knn.py": {r"^find_nearest:.*(kth|is_short) =": RADIUS},
        "engine/filters/candidates.py": {
            r"request\.margin": only("a_search", AS_IN_COQ, kernels="_collect _search")
        },
        "engine/filters/scan.py": {r"unit =": QUANTIZED},
        "engine/filters/pending.py": {
            r"^limit:.*lowered =": only("limit", AS_IN_COQ, kernels="_scan"),
            r"request\.margin": only("a_search or keeps", AS_IN_COQ, FILTERS, kernels="_list"),
            r"^_list:.*failed\[": only("guess", PATHS, kernels="_list"),
        },
        "engine/filters/quantize.py": {
            r"quantizer\.error|INT16_|-error|- clamp": QUANTIZED,
            r"INT8_(ROOM|FLOOR$|PAIR|LENGTH)|miss\b": only(*IN_BYTES, kernels="fill_int8"),
            r"^_score_(int16|float32):.*offsets [-+]": QUANTIZED,
            r"^_score_int8: +(near|by_point|product|store)": only(*IN_BYTES, kernels="_scan"),
        },
        "_runtime/simd.py": {r"^two_sum:": only("two_sum", EXACT_STAGE)},
        "engine/exact/estimate.py": {
            r"^(_add_axis|_read_gaps|_widen):|dropped \+ dropped": SCORES,
            r"^_(anchored_)?squares:.*(highs|two_sum|ERROR|2 \* score)": ANCHORED,
            r"^_add_(squares|products):|^_anchored_squares:.*query_first \+ axis": ANCHORED,
            r"^(_cosine_distance|_root):|^_(dots|write_factors):.*(anchor|_low|_LOW)": COSINES,
        },
        "engine/exact/sort.py": {
            r"^clear_gap:": only("clear_gap", EXACT_STAGE),
            r"^_round_lengths:": LENGTHS,
        },
        "engine/exact/difference.py": {
            r"^(gaps|difference_sign|_squared_terms):": DIFFERENCES,
            r"^(choose_leads|drop_farther):.*(rest|lows?\b|size|bounds)": DIFFERENCES,
            r"^at_length_1:": only("unit_", EXACT_STAGE),
        },
        "engine/exact/compare.py": {
            r"^_(both_nonzero|count_differing|sign_of_dots|small_wholes):": ORDER,
            r"^_((add|write|compare|beyond)_\w+|widest_axis):": ORDER,
        },
        "engine/exact/accumulator.py": {
            r"^(?!new_accumulators)\w+:": only("accumulator", ACCUMULATOR),
        },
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
    "cosine_error": ("0.0", COSINES),
    "dot_error": ("0.0", COSINES),
    "QUANTIZED_UNDERFLOW": ("0.0", only("quantized", FILTERS, kernels=SCAN)),
    "INT16_SMALLEST_NORM": ("0.0", only("int16", FILTERS, kernels=SCAN)),
    "INT8_FLOOR": ("0.0", only("int8_", FILTERS, kernels="fill_int8")),
    "int16_slack": ("0", only("quantized", FILTERS, kernels=SCAN)),
    "float32_error": ("0.0", only("quantized", FILTERS, kernels=SCAN)),
    "CROSS_TERM_ERROR": ("0.0", SCORES),
    "anchored_error": ("0.0", only("anchored", EXACT_STAGE)),
    "LOW_PARTS_ERROR": ("0.0", only("clear_gap", EXACT_STAGE)),
    "NEXT_DOUBLE": ("0.0", LENGTHS),
    "GAP_ERROR": ("0.0", DIFFERENCES),
    "DIFFERENCE_ERROR": ("0.0", DIFFERENCES),
    "DIFFERENCE_FLOOR": ("0.0", DIFFERENCES),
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

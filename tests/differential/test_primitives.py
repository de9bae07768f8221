"""Each primitive returns what the Coq function that it stands for returns.

Coq itself does the computing, since the extraction to OCaml replaces the arithmetic too.
"""

import re
import subprocess
from itertools import product

import pytest

from coq_reference.checker.print_python import Printer
from tests.support.sources import COQ
from verified_knn.spec.proved import primitives

pytestmark = pytest.mark.usefixtures("coq")

MAPPING = re.findall(
    r'^Extract Inlined Constant (\S+) => "(\S+)"\.$',
    (COQ / "checker" / "ExtractPython.v").read_text(encoding="utf-8"),
    re.MULTILINE,
)


def in_coq(value, scope):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"({value})%{scope}"
    items = "; ".join(in_coq(item, scope) for item in value)
    return f"([{items}] : list {scope})"


def samples(scope, values):
    """Each value as Coq writes it, and as Python has it."""
    return [(in_coq(value, scope), value) for value in values]


NAT = samples("nat", [0, 1, 2, 5])
POSITIVE = samples("positive", [1, 3, 2**70])
SMALL = samples("Z", [-7, -2, 0, 1, 2, 7])
Z = SMALL + samples("Z", [-(2**70), 2**70 - 1])
LISTS = [(), [2], [1, 2, 1, 0], (5, 0, 2, 2, 0), range(1, 4)]  # the generated code passes all three
NATS = samples("nat", LISTS)
ZS = samples("Z", [*LISTS, [-3, -1], [2**70, -1, 2**70]])
LANES = samples("Z", [2**31 - 1, 2**31, 2**32, 2**63 + 2**30, 2**127 + 2**95 + 2**31, 2**200 - 1])
PAIR = [("(1%nat, 2%nat)", (1, 2))]
SPARSE = [("[]", ()), ("[(2%nat, 7%Z); (0%nat, (-1)%Z); (2%nat, 9%Z)]", [(2, 7), (0, -1), (2, 9)])]
UNARY = [("(fun n => n mod 2)%nat", lambda n: n % 2)]
KEY = [("(fun n => - Z.of_nat (n mod 2))%Z", lambda n: -(n % 2))]  # which has ties
TEST = [("(fun n => 0 <? n)%nat", lambda n: n > 0)]
BINARY = [("(fun a b => 3 * a - b)%Z", lambda a, b: 3 * a - b)]  # which shows the order of a fold

# The scope of the result's numbers, and the samples for each argument.
SIGNATURES = {
    "Init.Nat.add Init.Nat.sub Nat.min Nat.eqb Nat.leb Nat.ltb": ("nat", NAT, NAT),
    "Pos.mul Pos.eqb": ("positive", POSITIVE, POSITIVE),
    "Pos.of_nat": ("positive", NAT),
    "Z.to_pos": ("positive", Z),
    "Z.of_nat": ("Z", NAT),
    "Z.abs_nat": ("nat", SMALL),
    "Z.add Z.sub Z.mul Z.div Z.modulo Z.min Z.max Z.eqb Zeq_bool Z.leb Z.ltb": ("Z", Z, Z),
    "Z.pow": ("Z", Z, SMALL),
    "Z.log2 Z.sqrt Z.opp Z.abs": ("Z", Z),
    "fst snd": ("nat", PAIR),
    "length tl list_sum distinct": ("nat", NATS),
    "app": ("nat", NATS, NATS),
    "last count": ("nat", NATS, NAT),
    "nth": ("nat", NAT, NATS, NAT),
    "firstn": ("nat", NAT, NATS),
    "seq": ("nat", NAT, NAT),
    "map": ("nat", UNARY, NATS),
    "map2": ("Z", BINARY, ZS, ZS),
    "filter forallb existsb": ("nat", TEST, NATS),
    "fold_left": ("Z", BINARY, ZS, SMALL),
    "fold_right": ("Z", BINARY, SMALL, ZS),
    "sum maximum": ("Z", ZS),
    "lookup": ("Z", SPARSE, NAT),
    "group": ("nat", UNARY, NATS, NAT),
    "sort_by": ("nat", KEY, NATS),
    "pack": ("Z", ZS + samples("Z", [[2**32 - 1, 2**32, 2**31]])),
    "flagged": ("nat", Z + LANES, NATS),
    "above_half": ("Z", NAT, Z + LANES),
    "cached": ("nat", UNARY, NAT),
}
SIGNATURE_OF = {name: each for names, each in SIGNATURES.items() for name in names.split()}


def results(primitive, values):
    """The results of what the printer writes, for a full call and for the function passed on."""
    names = [f"x{i}" for i in range(len(values))]
    scope = {"py": primitives, **dict(zip(names, values, strict=True))}
    printer = Printer([])
    yield eval(printer.call(primitive, names), scope)
    function = eval(printer.call(primitive, []), scope)
    arity = int(primitive.split("/")[1])
    result = function(*values[:arity])
    yield result(*values[arity:]) if values[arity:] else result


def equation(name, primitive):
    """A goal for Coq: on all the samples, its function returns what the Python has returned."""
    scope, *arguments = SIGNATURE_OF[name]
    calls, returned = [], []
    for sample in product(*arguments):
        texts, values = zip(*sample, strict=True)
        [result] = {in_coq(result, scope) for result in results(primitive, values)}
        calls.append(f"{name} {' '.join(texts)}")
        returned.append(result)
    return (
        f"Goal [{'; '.join(calls)}] = [{'; '.join(returned)}].\n"
        f'Proof. vm_compute. reflexivity || fail "{name} differs". Qed.\n'
    )


def ask_coq(folder, mapping):
    goals = "".join(equation(name, primitive) for name, primitive in mapping)
    source = folder / "Equations.v"
    source.write_text(f"From KNN Require Import Primitives.\n{goals}")
    return subprocess.run(["coqc", "-Q", COQ, "KNN", source], capture_output=True, text=True)


def test_every_primitive_returns_what_coq_computes(tmp_path):
    assert {name for name, _ in MAPPING} == set(SIGNATURE_OF)
    result = ask_coq(tmp_path, MAPPING)
    assert result.returncode == 0, result.stderr


def test_a_wrong_primitive_is_noticed(tmp_path):
    result = ask_coq(tmp_path, [("Z.div", "modulo/2")])
    assert result.returncode != 0
    assert "Z.div differs" in result.stderr

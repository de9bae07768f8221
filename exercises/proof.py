"""Prove a lemma: the student gets its Coq file as far as the statement."""

import shutil
import subprocess
import textwrap
from secrets import token_hex

from attrs import frozen

from exercises.exercise import NoMarks
from tests.support.coqc import run_coq
from tests.support.sources import COQ, declarations

MARKER = "(* ==== Your answer goes below this line. Changes above it are ignored. ==== *)\n"
SECONDS = 120

# A module's signature makes Coq compare the two statements, up to computation. The marker's line
# holds all that is put before the answer, so that errors have the student's line numbers.
GRADED = """\
{given}Module Type Asked{tag}. {statement} Admitted. End Asked{tag}. Module Answer{tag}.
{answer}
End Answer{tag}.
Redirect "compiled{tag}" Print Libraries.
Module Same{tag} : Asked{tag} := Answer{tag}.
Redirect "assumptions{tag}" Print Assumptions Answer{tag}.{name}.
"""


@frozen
class Proof:
    name: str
    points: int
    hint: str

    @property
    def file(self) -> str:
        return f"{self.name}.v"

    @property
    def task(self) -> str:
        return f"Prove `{self.name}`. {self.hint}"

    def parts(self) -> tuple[str, str, str, str]:
        """The lemma's file, the text before the lemma, its statement, and its proof."""
        lemma = next(each for each in declarations() if each.name == self.name)
        text = (COQ / lemma.file).read_text(encoding="utf-8")
        given, _, rest = text.partition(lemma.comment + lemma.sentence)
        return lemma.file, given, lemma.sentence, rest[: rest.index("Qed.")] + "Qed.\n"

    def with_proof(self, proof: str) -> str:
        _, given, statement, _ = self.parts()
        task = textwrap.fill(f"(* {self.task} *)", 100, subsequent_indent="   ")
        return f"{given}{MARKER}\n{task}\n{statement}{proof}"

    def blank(self) -> str:
        return self.with_proof(
            "\nProof.\n  (* Write the proof, and end it with Qed. *)\nAdmitted.\n"
        )

    def solution(self) -> str:
        return self.with_proof(self.parts()[3])

    def check(self, answer: str) -> str:
        file, given, statement, _ = self.parts()
        if MARKER not in answer:
            raise NoMarks(f"Put this line back above your answer: {MARKER}")
        tag = f"_{token_hex(8)}"  # so that no name in the answer can clash with ours
        text = GRADED.format(
            given=given,
            statement=" ".join(statement.split()),
            answer=answer.partition(MARKER)[2],
            name=self.name,
            tag=tag,
        )
        if not shutil.which("coqc"):
            raise NoMarks("It cannot be graded here, since coqc is not installed.")
        try:
            errors, outputs = run_coq(self.file, text, SECONDS)
        except subprocess.TimeoutExpired:
            raise NoMarks(f"Coq did not finish within {SECONDS} seconds.") from None
        libraries, assumptions = outputs.get(f"compiled{tag}"), outputs.get(f"assumptions{tag}")
        if libraries is None:
            raise NoMarks(f"Coq rejects it.\n{errors.replace(tag, '')}")
        if "KNN." + file.removesuffix(".v").replace("/", ".") in libraries.split():
            raise NoMarks(f"It loads {file}, which has the solution.")
        if assumptions is None or errors:
            raise NoMarks(f"It does not prove the statement that was set:\n{statement}")
        if assumptions.strip() != "Closed under the global context":
            raise NoMarks(f"It rests on something unproved.\n{assumptions.replace(tag, '')}")
        return "Coq accepts it, with no assumptions."

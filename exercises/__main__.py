"""Write a student's edition of the exercises, or grade one: python -m exercises --help"""

import os
import textwrap
from pathlib import Path

import click

from exercises.chapters import CHAPTERS, table
from exercises.exercise import Exercise, NoMarks
from tests.support.sources import COQ

INTRODUCTION = """\
# Exercises

Each folder belongs to a chapter of the course. Edit the files in place. In the project's root,
`make grade` grades them all, and `make grade CHAPTERS=boxes` grades one chapter.

Open the Coq files from this folder, so that your editor finds `_CoqProject`. To get a fresh copy
of a file, delete it and run `make exercises` again.
"""


def marks(exercise: Exercise, path: Path) -> tuple[int, str]:
    try:
        answer = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return 0, "The file is missing."
    except (OSError, UnicodeDecodeError) as error:
        return 0, f"The file cannot be read as UTF-8 text: {error}"
    if answer == exercise.blank():
        return 0, "It has not been started."
    try:
        return exercise.points, exercise.check(answer)
    except NoMarks as reason:
        return 0, str(reason)


@click.group()
def main() -> None:
    """The course's exercises."""


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--solutions", is_flag=True, help="Fill in the project's own code as the answers.")
def write(folder: Path, solutions: bool) -> None:
    """Write the exercises to FOLDER. An answer that is already there is kept."""
    if folder.resolve().is_relative_to(COQ):
        raise click.UsageError(f"{folder} is in the proved tree, where no proof may be left open.")
    kept = 0
    for chapter, exercises in CHAPTERS.items():
        (folder / chapter).mkdir(parents=True, exist_ok=True)
        for exercise in exercises:
            path = folder / chapter / exercise.file
            if path.exists():
                kept += 1
            else:
                text = exercise.solution() if solutions else exercise.blank()
                path.write_text(text, encoding="utf-8")
    project = f'-Q "{os.path.relpath(COQ, folder.resolve())}" KNN\n'
    (folder / "_CoqProject").write_text(project, encoding="utf-8")
    readme = "\n".join([INTRODUCTION, *map(table, CHAPTERS)])
    (folder / "EXERCISES.md").write_text(readme, encoding="utf-8")
    written = sum(map(len, CHAPTERS.values())) - kept
    click.echo(f"Wrote {written} exercises to {folder}, and kept {kept} that were there.")


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("chapters", nargs=-1, type=click.Choice(list(CHAPTERS)))
def grade(folder: Path, chapters: tuple[str, ...]) -> None:
    """Grade the answers in FOLDER, to all the chapters or to those named. This runs their code."""
    earned = possible = 0
    for chapter in dict.fromkeys(chapters or CHAPTERS):
        for exercise in CHAPTERS[chapter]:
            points, remark = marks(exercise, folder / chapter / exercise.file)
            first, _, rest = remark.strip().partition("\n")
            click.echo(f"{points}/{exercise.points}  {chapter}/{exercise.file}: {first}")
            if rest:
                click.echo(textwrap.indent(rest, "       "))
            earned, possible = earned + points, possible + exercise.points
    click.echo(f"Total: {earned} of {possible} points.")


if __name__ == "__main__":
    main()

"""Every example in the README and the docs runs, and no excerpt has drifted from its source."""

import re

import pytest

from tests.docs.examples import PAGES, examples, invoke, run_page
from tests.docs.excerpts import BLOCK, refreshed
from tests.docs.trusted import libraries_of, trusted_parts
from tests.support.report import Page
from tests.support.sources import ROOT

WITH_EXAMPLES = [page for page in PAGES if any(examples(page))]
WITH_EXCERPTS = [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))]


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name)
def test_the_examples_run(page, tmp_path):
    run_page(page, tmp_path)
    if page.parent.name == "tutorial":
        shown = re.findall(r"\]\((.*?\.svg)\)", page.read_text(encoding="utf-8"))
        assert set(shown) == {picture.name for picture in tmp_path.glob("*.svg")}


def test_check_accepts_the_command_in_the_pipelines_report(tmp_path, monkeypatch):
    run_page(page := ROOT / "docs/guides/pipeline.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    [command] = [text for text in Page().texts if text.startswith("verified-knn check")]
    status, output = invoke(command)
    assert status == 0, output
    assert "audit.csv: all 20 rows agree with the certificates" in output
    shown = " ".join(page.read_text(encoding="utf-8").replace("\\\n", " ").split())
    assert f"{command.rpartition(' ')[0]} DIGEST" in shown


@pytest.mark.parametrize("page", WITH_EXCERPTS, ids=name)
def test_the_excerpts_are_the_sources_of_today(page):
    text = page.read_text(encoding="utf-8")
    assert text == refreshed(text), "Run `python -m tests.docs.refresh`."


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_no_example_hides_in_a_block_that_does_not_run(page):
    written_by_hand = BLOCK.sub("", page.read_text(encoding="utf-8"))
    assert not re.search(r"^ *```(py|python3|ipython)\b", written_by_hand, re.MULTILINE)


def test_the_readme_shows_the_coq_of_today():
    [shown] = re.findall("```coq\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    assert shown in (ROOT / "coq_reference/Classify.v").read_text("utf-8")


def test_an_edited_excerpt_is_stale():
    fresh = refreshed("<!-- sources: clamp -->\n<!-- end sources -->")
    assert "Definition clamp" in fresh
    assert "def clamp" in fresh
    assert refreshed(fresh.replace("Nat.max", "Nat.min")) == fresh


@pytest.mark.parametrize(
    "text",
    [
        "```python\nx = 1\n```\n```python\nassert x == 2\n```",
        "- In a list:\n\n  ```pycon\n  >>> 1 + 1\n  3\n  ```",
        "```console\n$ verified-knn classify missing.csv iris_test.csv\n```",
        "```console\n$ verified-knn --help\nWords that it never prints\n```",
        "```console\n$ verified-knn --no-such-option > out.txt\n```",
    ],
)
def test_a_broken_example_fails(text, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text, encoding="utf-8")
    with pytest.raises(AssertionError):
        run_page(page, tmp_path / "scratch")


def test_a_verdict_on_csv_rests_on_no_guess_and_no_compiled_library():
    *for_csv, other_formats = trusted_parts().values()
    files = [file for part in for_csv for file in part]
    names = {file.name for file in files}
    assert names >= {
        "reader.py",
        "notation.py",
        "compare.py",
        "weighted.py",
        "raw_units.py",
        "nearest.py",
    }
    assert not names & {"roles.py", "label.py", "header.py", "delimited.py", "oracle.py"}
    assert libraries_of(files) == ["attrs", "click", "rich"]
    assert libraries_of(other_formats) == ["numpy", "pyarrow", "python_calamine"]

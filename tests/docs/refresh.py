"""Renew the docs' excerpts, goals and pictures: python -m tests.docs.refresh"""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib

from tests.differential.extracted import make
from tests.docs.examples import PAGES, run_page
from tests.docs.excerpts import refreshed
from tests.docs.goals import with_goals


def main():
    # With a fixed date and salt, a picture that has not changed is the same file.
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    matplotlib.rcParams.update({"backend": "agg", "svg.hashsalt": "verified-knn"})
    has_coq = shutil.which("coqc") is not None
    if not has_coq:
        print("Coq is not installed, so the proofs and their goals stay as they are.")
    elif (made := make("course")).returncode:
        raise SystemExit(f"The Coq does not build.\n{made.stdout}{made.stderr}")
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        fresh = refreshed(with_goals(text) if has_coq else text)
        if fresh != text:
            page.write_text(fresh, encoding="utf-8")
            print(f"Refreshed {page}")
        if page.parent.name == "tutorial":
            with TemporaryDirectory() as folder:
                run_page(page, Path(folder))
                for picture in Path(folder).glob("*.svg"):
                    shutil.copy(picture, page.parent)


if __name__ == "__main__":
    main()

"""Copy the excerpts afresh and redraw the tutorial's pictures: python -m tests.docs.refresh"""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib

from tests.docs.examples import PAGES, run_page
from tests.docs.excerpts import refreshed


def main():
    # With a fixed date and salt, a picture that has not changed is the same file.
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    matplotlib.rcParams.update({"backend": "agg", "svg.hashsalt": "verified-knn"})
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        if (fresh := refreshed(text)) != text:
            page.write_text(fresh, encoding="utf-8")
            print(f"Refreshed {page}")
        if page.parent.name == "tutorial":
            with TemporaryDirectory() as folder:
                run_page(page, Path(folder))
                for picture in Path(folder).glob("*.svg"):
                    shutil.copy(picture, page.parent)


if __name__ == "__main__":
    main()

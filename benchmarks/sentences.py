"""Real sentences, from the docstrings of installed libraries, as TF-IDF and as embeddings.

The embeddings come from a model on the Hugging Face hub, and are kept in a temporary folder.
"""

import ast
import hashlib
import re
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from examples.sentences import MODEL, embed

ROWS, QUERIES = 20_000, 2_000
_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef


@cache
def sentences() -> list[str]:
    found = set()
    for package in ("numpy", "scipy", "sklearn", "numba"):
        for path in Path(find_spec(package).origin).parent.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, _DOCUMENTED) and (text := ast.get_docstring(node)):
                    found.update(re.findall(r"\b[A-Z][\w ,'()-]{20,200}\.", " ".join(text.split())))
    return np.random.default_rng(0).permutation(sorted(found))[: ROWS + QUERIES].tolist()


def tf_idf() -> tuple[Any, Any]:
    """Of words and pairs of words."""
    vectorizer = TfidfVectorizer(ngram_range=(1, 2))
    return vectorizer.fit_transform(sentences()[:ROWS]), vectorizer.transform(sentences()[ROWS:])


def embeddings() -> tuple[np.ndarray, np.ndarray]:
    """Normalised, in float32."""
    digest = hashlib.sha256("\n".join([MODEL, *sentences()]).encode()).hexdigest()[:16]
    saved = Path(tempfile.gettempdir()) / f"verified-knn-embeddings-{digest}.npy"
    if not saved.exists():
        np.save(saved, normalize(embed(sentences())))
    table = np.load(saved)
    return table[:ROWS], table[ROWS:]

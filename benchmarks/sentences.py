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
import onnxruntime
from huggingface_hub import hf_hub_download
from sklearn.feature_extraction.text import TfidfVectorizer
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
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
        np.save(saved, _embed(sentences()))
    table = np.load(saved)
    return table[:ROWS], table[ROWS:]


def _embed(texts: list[str]) -> np.ndarray:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    means = []
    for encoded in tokenizer.compile().encode_batch(texts):
        ids = np.array([encoded.ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        means.append(model.run(None, inputs)[0][0].mean(axis=0))
    return np.array(means) / np.linalg.norm(means, axis=1, keepdims=True)

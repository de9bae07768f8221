"""Tell which part of SciPy a sentence describes, by TF-IDF and by embeddings.

Run it with `make sentences`. The first run downloads a model of 90 MB from the Hugging Face hub.
"""

import importlib
import inspect

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split

from verified_knn import VerifiedKNNClassifier
from verified_knn.spec.certificates import TrainingData, check

TOPICS = "integrate", "interpolate", "linalg", "ndimage", "optimize", "signal", "special", "stats"
MODEL = "Xenova/all-MiniLM-L6-v2"


def labelled_sentences():
    """The opening sentence of each public docstring, and the subpackage that it is from."""
    topic_of = {}
    for topic in TOPICS:
        module = importlib.import_module(f"scipy.{topic}")
        for name in sorted(module.__all__):
            # A compiled function's docstring opens with its signature.
            paragraphs = (inspect.getdoc(getattr(module, name)) or "").split("\n\n")[:3]
            if found := [" ".join(text.split()) for text in paragraphs if text.endswith(".")]:
                topic_of[found[0]] = topic
    return list(topic_of), list(topic_of.values())


def embed(sentences):
    """The mean of each sentence's token vectors. The cosine needs no normalising."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding = None
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    means = []
    for encoded in tokenizer.compile().encode_batch(sentences):
        ids = np.array([encoded.ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        means.append(model.run(None, inputs)[0][0].mean(axis=0))
    return np.array(means)


def classify(title, X, y, queries, truth):
    model = VerifiedKNNClassifier(5, metric="cosine", weights="distance").fit(X, y)
    labels = model.decide(queries).labels
    right = sum(label == actual for label, actual in zip(labels, truth, strict=True))
    print(f"\n{title}, {X.shape[0]:,} x {X.shape[1]:,}: {right} of {len(truth)} right.")

    # The checker shares no code with the classifier. A false certificate raises an error.
    [certificate] = model.certify(queries[:1])
    print(check(certificate, TrainingData.from_arrays(X, y)))


def main():
    train, test, y, truth = train_test_split(*labelled_sentences(), random_state=0)
    print(f"The certificates are for {test[0]!r}, from scipy.{truth[0]}.")
    words = TfidfVectorizer().fit(train)
    classify("TF-IDF (sparse)", words.transform(train), y, words.transform(test), truth)
    classify("Embeddings", embed(train), y, embed(test), truth)


if __name__ == "__main__":
    main()

import runpy
from pathlib import Path

from sklearn.feature_extraction.text import HashingVectorizer

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_sentences_are_classified_and_certified(capsys):
    main = runpy.run_path(EXAMPLES / "sentences.py")["main"]
    # The tests need no model hub, so hashed letter triples stand in for the embeddings.
    letters = HashingVectorizer(analyzer="char", ngram_range=(3, 3), n_features=384)
    main.__globals__["embed"] = lambda sentences: letters.transform(sentences).toarray()
    main()
    lines = capsys.readouterr().out.splitlines()
    scores = [line.split(": ")[1].split() for line in lines if line.endswith(" right.")]
    assert [int(right) > 0.7 * int(total) for right, _, total, _ in scores] == [True, True]
    assert sum(line.startswith("The rows are the 5 nearest (cosine") for line in lines) == 2

"""Our Coq and the mirror both return what the authors' development returns."""

import json

import pytest

from tests.differential.mirrored import mirror


@pytest.fixture(params=["coq", "mirror"])
def run(request):
    return request.getfixturevalue("coq") if request.param == "coq" else mirror


def test_the_published_outputs_are_reproduced(run, shared_data):
    lines = (shared_data / "published_outputs.jsonl").read_text(encoding="utf-8").splitlines()
    assert len(lines) == 152
    for number, line in enumerate(lines, start=1):
        case = json.loads(line)
        metric, K, k, data = case["metric"], case["K"], case["k"], case["data"]
        pairs = list(zip(data, case["labels"], strict=True))
        assert run(["build_kdtree", k, data]) == case["kdtree"], f"line {number}"
        assert run(["from_items", pairs]) == case["label_table"], f"line {number}"
        for published in case["queries"]:
            query = published["query"]
            place = f"line {number}, query {query}"
            near = run(["knn_search", metric, K, k, case["kdtree"], query])
            assert near == published["knn_search"], place
            labels = run(["lookup_labels", pairs, near])
            assert run(["plurality", labels]) == published["plurality"], place
            # Past its hypothesis the mirror refuses, while Coq goes on as published.
            if len(data) >= K or run is not mirror:
                outcome = run(["classify", metric, K, k, data, pairs, query])
                assert outcome == published["classify"], place

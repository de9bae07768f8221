"""The commands under the inner product and Jaccard distance."""

import pytest

FILES = {"t": "x,y,c\n0.1,0.3,a\n0.9,0,b\n-1,0,c\n", "q": "x,y\n0.1,0.2\n-3,0\n"}


@pytest.mark.parametrize(("metric", "labels"), [("inner_product", "bc"), ("jaccard", "ab")])
def test_what_classify_answers_is_checked(run, columns, metric, labels):
    line = f"classify t.csv q.csv -k 1 --metric {metric} --certificates c.json"
    assert columns(run(line, **FILES).stdout)["label"] == list(labels)
    assert f"2 of kind prediction (k = 1, {metric}" in run("check t.csv c.json").stderr


@pytest.mark.parametrize("line", ["classify t.csv q.csv", "evaluate t.csv --metric euclidean"])
def test_an_inner_product_refuses_distance_weights(refusal, line):
    message = refusal(f"{line} -k 1 --metric inner_product --weights distance", **FILES)
    assert "--metric inner_product gives distances that may be negative" in message


@pytest.mark.parametrize("metric", ["inner_product", "jaccard"])
@pytest.mark.parametrize("line", ["audit moons_train.csv moons_test.csv", "harden moons_train.csv"])
def test_a_radius_refuses_them_by_name(refusal, line, metric):
    assert f"--metric {metric} does not come from a norm" in refusal(f"{line} --metric {metric}")

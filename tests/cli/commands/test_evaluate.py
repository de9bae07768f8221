from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from verified_knn import VerifiedKNNClassifier, VerifiedKNNRegressor
from verified_knn.cli.commands import predictor


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_each_k_matches_the_classifier(run, monkeypatch, weights):
    monkeypatch.setattr(predictor, "BATCH_SIZE", 50)
    flowers = pd.read_csv("iris_train.csv")[10:]  # so that the classes differ in size
    line = f"evaluate t.csv -k 1-4,12 --metric chebyshev --weights {weights} -o out.csv"
    run(line, t=flowers.to_csv(index=False))
    X, y = flowers.iloc[:, :4], flowers["species"].to_numpy()
    found = pd.read_csv("out.csv")
    assert found["k"].tolist() == [1, 2, 3, 4, 12]
    assert found["undetermined"].any()
    for row in found.itertuples():
        model = VerifiedKNNClassifier(row.k, metric="chebyshev", weights=weights, decimals=1)
        decided = model.fit(X, y).decide(None)
        right = np.array(decided.labels, object) == y
        assert row.accuracy == pytest.approx(right.mean())
        wrong = np.where(y == "setosa", "virginica", "setosa")
        balanced = balanced_accuracy_score(y, np.where(right, y, wrong))
        assert row.balanced_accuracy == pytest.approx(balanced)
        assert row.ties == list(decided.labels).count(None)
        assert row.undetermined == np.count_nonzero(~np.array(decided.determined))


LINE = "x,c\n0,[b]a\n1,[b]a\n3,[b]a\n4,z\n9,z\n"


def test_the_best_k_gets_a_confusion_table(run):
    printed = " ".join(run("evaluate t.csv", t=LINE).stdout.replace("─", "").split())
    assert "1 60.0% 58.3% 0 0 2 40.0% 33.3% 2 0 3 60.0% 50.0% 0 0 4 0.0% 0.0% 3 0" in printed
    assert "Best: k = 1, with accuracy 60.0% (3 of 5 rows" in printed
    assert printed.endswith("answer [b]a z [b]a 2 1 z 1 1")
    tied = " ".join(run("evaluate t.csv -k 2").stdout.replace("─", "").split())
    assert tied.endswith("answer [b]a z (tied) [b]a 2 0 1 z 1 0 1")
    assert "k = 2, with accuracy 60.0%" in run("evaluate t.csv -k 2 --on-tie nearest").stdout


def test_many_classes_get_a_list_of_mistakes(run):
    rows = "".join(f"{10 * c + x},c{c}\n" for c in range(30) for x in (0, 1))
    printed = " ".join(run("evaluate t.csv -k 1", t=f"x,c\n{rows}3,c7\n").stdout.split())
    assert "commonest 1 of 1 kind of mistake" in printed
    assert printed.endswith("c7 c0 1")


def test_regression(run):
    flowers = pd.read_csv("iris_train.csv")
    run("evaluate iris_train.csv --regress --ignore species -k 3,7 --weights distance -o out.csv")
    X, y = flowers.iloc[:, :3], flowers["petal_width"]
    for row in pd.read_csv("out.csv").itertuples():
        model = VerifiedKNNRegressor(row.k, weights="distance", decimals=1).fit(X, y)
        errors = model.predict(None) - y
        assert row.mean_absolute_error == pytest.approx(errors.abs().mean())
        assert row.root_mean_squared_error == pytest.approx((errors**2).mean() ** 0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-k 1-5", "has only 5 rows, of which one is left out"),
        ("-k 3-1", "is not a list such as"),
        ("-k 0", "is not a list such as"),
        ("-k 1-999999999", "at most 1,000 values"),
        ("-k 2 --on-tie raise", "With k = 2, t.csv, row 2: the vote is tied"),
    ],
)
def test_refusals(run, options, cause):
    assert cause in run(f"evaluate t.csv -o out.csv {options}", status=2, t=LINE).stderr
    assert not Path("out.csv").exists()


def test_metrics_and_weights_are_compared(run, refusal, columns):
    line = "evaluate iris_train.csv -k 1 -k 4 -o out.csv"
    shown = run(f"{line} --metric manhattan --metric cosine --weights distance --weights uniform")
    together = list(zip(*columns(Path("out.csv").read_text()).values(), strict=True))
    apart = []
    for metric in ("manhattan", "cosine"):
        for weights in ("distance", "uniform"):
            run(f"{line} --metric {metric} --weights {weights}")
            rows = zip(*columns(Path("out.csv").read_text()).values(), strict=True)
            apart += [(*row, metric, weights) for row in rows]
    assert together == apart
    k, *_, metric, weights = max(apart, key=lambda row: (float(row[1]), -int(row[0])))
    assert f"Best: k = {k}, --metric {metric}, --weights {weights}, with" in shown.stdout
    assert "Always answering 'setosa', the commonest class, gives 33.3%." in shown.stdout
    assert "--scale is given twice" in refusal(f"{line} --scale minmax --scale=standard")

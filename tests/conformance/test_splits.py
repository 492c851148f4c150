import pytest

import calibrant as cb


def assert_same_order(actual, expected):
    # Programs differ on which of the farthest pair comes first.
    assert set(actual[:2]) == set(expected[:2])
    assert list(actual[2:]) == expected[2:]


@pytest.mark.cases("kennard_stone", "kennard_stone_mean_start", "spxy")
def test_order_of_selection(case, rows):
    params = case["params"]
    settings = {"train_size": params["n_select"], "metric": params["metric"], "n_pcs": params.get("n_pcs")}
    if case["method"] == "spxy":
        splitter = {"spxy": settings | {"scale_targets": params["autoscale_y"]}}
    else:
        splitter = {
            "kennard_stone": settings | {"start": "mean" if "mean" in case["method"] else "farthest_pair"}
        }
    [split] = cb.split(rows(), splitter, case["target"], group=False)
    assert_same_order(split.train, case["expected"]["order"])


@pytest.mark.cases("duplex")
def test_duplex(case, rows):
    size = case["params"]["n_per_set"]
    [split] = cb.split(rows(), {"duplex": {"test_size": size}}, group=False)
    assert_same_order(split.train[:size], case["expected"]["calibration_order"])
    assert_same_order(split.test, case["expected"]["test_order"])

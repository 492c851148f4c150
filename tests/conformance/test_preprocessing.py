import pytest

import calibrant as cb
from support import rel_diff


@pytest.mark.cases("snv", "msc", "emsc", "savgol", "gap_segment", "detrend", "snv_detrend")
def test_output(case, rows):
    params, expected = case["params"], case["expected"]
    settings = {
        key: params[key]
        for key in ("window", "polyorder", "deriv", "degree", "gap", "segment")
        if key in params
    }
    steps = (
        ["snv", {"detrend": settings}] if case["method"] == "snv_detrend" else [{case["method"]: settings}]
    )
    model = cb.fit(steps, rows(params.get("fit_rows")), group=False)
    if case["method"] == "gap_segment":
        edge = expected["first_column"]
        assert (model.selected == rows().axis.values[edge:-edge]).all()
    assert rel_diff(model.transform(rows()).data, expected.get("output_full", expected["output"])) < 1e-10

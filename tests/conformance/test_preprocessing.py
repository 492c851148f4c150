import pytest

import calibrant as cb
from support import rel_diff


@pytest.mark.cases("snv", "msc", "savgol")
def test_output(case, rows):
    params, expected = case["params"], case["expected"]
    settings = {key: params[key] for key in ("window", "polyorder", "deriv") if key in params}
    model = cb.fit([{case["method"]: settings}], rows(params.get("fit_rows")), group=False)
    assert rel_diff(model.transform(rows()).data, expected.get("output_full", expected["output"])) < 1e-10

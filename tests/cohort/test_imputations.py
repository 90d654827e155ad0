import numpy as np
import pandas as pd
import pytest

import calslope
from tests.support.cohorts import (
    SURVIVAL,
    build_test_cohort,
    get_error_message,
    get_flow_rows,
    get_notes,
    get_predictions,
    simulate_cohort,
)

FIT_KEYS = {"models": {"m": {"fit": "x"}}, "split": {"column": "part", "validation": "new"}}


def stack_imputations(column=".imp", original=0, row_count=200):
    frame = simulate_cohort(row_count)
    is_missing = frame["id"] % 5 == 0
    draws = [np.nan, *np.random.default_rng(2).normal(size=(3, row_count))]
    return pd.concat(
        [
            frame.assign(x=frame["x"].mask(is_missing, x), **{column: i or original})
            for i, x in enumerate(draws)
        ],
        ignore_index=True,
    )


@pytest.mark.parametrize("column", [".imp", "_mi_m", "_Imputation_", "Imputation_", "X_mi_m"])
def test_read_imputations_rejects_undeclared_column(column, tmp_path):
    stack_imputations(column).to_csv(tmp_path / "long.csv", index=False)
    message = get_error_message(tmp_path / "long.csv", id="id")
    assert f"Add `imputation: {column}`" in message
    assert "repeated" not in message


def test_read_imputations_ignores_column_named_imp():
    assert len(build_test_cohort(simulate_cohort(10).assign(IMP=[1, 2] * 5)).validation_set) == 10


def test_read_imputations_accepts_single_undeclared_set():
    assert len(build_test_cohort(stack_imputations().query("`.imp` == 2"), id="id").validation_set) == 200


@pytest.mark.parametrize("original", [0, np.nan])
def test_read_imputations_excludes_original_data(original):
    cohort = build_test_cohort(stack_imputations(original=original), id="id", imputation=".imp")
    assert cohort.validation_set["set"].value_counts().to_dict() == {1: 200, 2: 200, 3: 200}
    assert cohort.other_rows.empty
    assert get_flow_rows(cohort)[:2] == [("read", "", 200, 1), ("validation", "", 200, 1)]
    assert "Set 0" in get_notes(cohort, "note")


def test_fit_uses_development_set_of_each_imputation():
    frame = stack_imputations().sort_values(["id", ".imp"])
    stacked_cohort = build_test_cohort(frame, id="id", imputation=".imp", **FIT_KEYS)
    for number in (1, 2, 3):
        single_cohort = build_test_cohort(frame[frame[".imp"] == number], **FIT_KEYS)
        assert get_predictions(stacked_cohort)[
            stacked_cohort.validation_set["set"] == number
        ] == pytest.approx(get_predictions(single_cohort))
    assert stacked_cohort.tables["coefficients"].query("term == 'x'")["estimate"].nunique() == 3


def test_validate_pools_fitted_imputations():
    keys = SURVIVAL | FIT_KEYS | {"models": {"m": {"fit": "rcs(x, 3)"}}, "sensitivity": {}}
    result = calslope.validate(stack_imputations(row_count=400), id="id", imputation=".imp", **keys)
    assert result.tables["coefficients"]["role"].value_counts()[["coefficient", "knot"]].tolist() == [2, 3]
    assert result.table.query("measure == 'slope'")["n"].tolist() == [200]


def test_read_partition_is_equal_across_imputations():
    people = build_test_cohort(
        stack_imputations(), id="id", imputation=".imp", split={"fraction": 0.5}
    ).validation_set
    assert set(people["person"].value_counts()) == {3}


@pytest.mark.parametrize("keys", [{"id": "id"}, {}])
def test_check_partition_rejects_imputed_split_column(keys):
    frame = stack_imputations()
    frame.loc[200, "part"] = "new"
    assert "not imputed" in get_error_message(frame, imputation=".imp", **keys, **FIT_KEYS)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda f: f[(f[".imp"] == 0) | (f["id"] % 5 == 0)], "mi convert flong"),
        (lambda f: f[:-1], "set 3 has 199 rows"),
        (lambda f: f[:400], "only one imputed set"),
        (lambda f: f.assign(id=f["id"] + (f[".imp"] == 3)), "an id that another imputed set lacks"),
        (lambda f: f.assign(id=f["id"] // 2), "a repeated id"),
        (lambda f: f.assign(**{".imp": f[".imp"] / 2}), "an invalid set number"),
        (lambda f: f.assign(**{".imp": f.index}), "the limit is 200"),
    ],
)
def test_read_imputations_rejects_invalid_stack(transform, message):
    assert message in get_error_message(transform(stack_imputations()), id="id", imputation=".imp")

import numpy as np
import pytest
from situations import uniform
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from leadline.surrogates import Committee, PlainGP
from leadline.surrogates.committee_members import LENGTHS, NOISES
from leadline.surrogates.regressors import Trained, describe

X = uniform(30)
Y = np.sin(5 * X[:, 0]) + X[:, 1]
NEW = uniform(7, seed=1)


def test_the_mean_and_the_spread_of_three_members_worked_by_hand():
    members = [DummyRegressor(), DummyRegressor(strategy="median")]
    members.append(DummyRegressor(strategy="quantile", quantile=1.0))
    mean, spread = Committee(members).fit(X[:3], [0, 3, 12]).predict(NEW[:1], return_std=True)
    assert mean == pytest.approx((5 + 3 + 12) / 3)
    assert spread**2 == pytest.approx((25 + 9 + 144) / 3 - (20 / 3) ** 2)


def test_each_copy_lacks_one_fold_and_the_folds_are_equal():
    y = 2.0 ** np.arange(12)  # The binary digits of a sum tell which values it has.
    committee = Committee([DummyRegressor()], folds=4, standardise=False).fit(X[:12], y)
    lacking = [4095 - round(9 * each.constant_.item()) for each in committee.members_]
    assert [each.bit_count() for each in lacking] == [3] * 4
    assert np.bitwise_or.reduce(lacking) == 4095


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_units_of_the_output_do_not_matter(scale):
    plain = Committee(folds=3, random_state=0).fit(X, Y).predict(NEW, return_std=True)
    scaled = Committee(folds=3, random_state=0).fit(X, scale * Y).predict(NEW, return_std=True)
    assert np.array(scaled) / scale == pytest.approx(np.array(plain), rel=1e-5)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_the_plain_gp_is_the_likeliest_of_its_grid(noise):
    y = Y + np.random.default_rng(0).normal(0, noise, len(Y))
    centred, diagonal, fits = y - y.mean(), np.hypot(*np.ptp(X, axis=0)), []
    for length in LENGTHS:
        for nugget in NOISES:
            kernel = Matern(length * diagonal, nu=2.5)
            variance = centred @ np.linalg.solve(kernel(X) + nugget * np.eye(30), centred) / 30
            model = GaussianProcessRegressor(variance * kernel, alpha=variance * nugget)
            fits.append(model.set_params(optimizer=None).fit(X, centred))
    best = max(fits, key=lambda each: each.log_marginal_likelihood_value_)
    assert PlainGP().fit(X, y).predict(NEW) == pytest.approx(y.mean() + best.predict(NEW))


def test_left_out_predictions_are_scikit_learns_and_gaps_are_passed_over():
    y = np.where(np.arange(30) % 7 == 0, np.nan, Y)
    known = np.isfinite(y)
    expected = cross_val_predict(LinearRegression(), X[known], y[known], cv=LeaveOneOut())
    assert Trained(LinearRegression(), X, y, 0).leave_one_out() == pytest.approx(expected)


def test_the_seed_fixes_nested_randomness_unless_the_user_has():
    def predictions(seed, **options):
        model = make_pipeline(ExtraTreesRegressor(2, **options))
        return Trained(model, X, Y, seed).predict(NEW).tolist()

    assert predictions(0) == predictions(0) != predictions(1)
    assert predictions(0, random_state=5) == predictions(1, random_state=5)


def test_a_description_is_whole_and_has_no_address():
    steps = [FunctionTransformer(lambda x: x) for _ in range(9)]
    text = describe(make_pipeline(*steps, LinearRegression()))
    assert text.count("<lambda>") == 9
    assert "0x" not in text

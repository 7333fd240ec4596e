"""The reducers against values that were worked out for the exact functions by other means."""

import json
from pathlib import Path

import numpy as np
import pytest

import leadline as ll
from leadline.problem.functions import DAMPED_WAVE, SEVEN_TERMS, TILTED_HAT
from leadline.strategies.reduction.directions import metropolis_hastings
from leadline.strategies.reduction.functions import Code
from leadline.strategies.reduction.request import Request
from leadline.strategies.reduction.search import Search
from leadline.strategies.reduction.subject import Subject
from leadline.surrogates import SparseGrid

EIGENVALUES = [24.35783, 4.934802, 1.038607, 0.333333, 0.260203, 7.538e-6, 0]
X, Y = SEVEN_TERMS.test_set(2**14)


def exact(problem, *arguments, **options):
    def inside_only(x):
        assert np.all((x >= 0) & (x <= 1))
        return problem.formula(x)

    subject = Subject(problem.space, Code(call=inside_only, step=1e-6))
    return Search(subject, Request(*arguments, **options))


def fitted(formula, *arguments):
    grid = SparseGrid(*arguments)
    return grid.fit(formula(grid.points))


@pytest.fixture(scope="module")
def grid():
    return fitted(SEVEN_TERMS.formula, 7, 6, "centred", "polynomial")


@pytest.mark.parametrize("method", ["active-subspace", "active-subspace-quadrature"])
def test_the_active_subspace_of_seven_terms(grid, method):
    reduced = ll.reduce(grid, method, dimensions=2)
    assert reduced.eigenvalues == pytest.approx(EIGENVALUES, rel=2e-3, abs=1e-8)
    first = [-0.19998, -0.19998, -0.59173, 0.75466, 0, -0.00197, 0.01877]
    assert reduced.directions["z1"].to_numpy() == pytest.approx(first, abs=1e-3)
    assert reduced.directions.loc["x4", "z2"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("problem", "eigenvalues", "direction", "centre", "share"),
    [
        (TILTED_HAT, [9.086083, 0], [0.891007, -0.45399], [0.76564, 0.43177], None),
        (DAMPED_WAVE, [7.022224, 0.075418], [0.99974, -0.02275], [0.39809, 0.49406], 0.9787),
    ],
)
def test_the_active_subspaces_in_two_inputs(problem, eigenvalues, direction, centre, share):
    reduced = exact(problem, dimensions=1, profile="slice").model()
    assert reduced.eigenvalues == pytest.approx(eigenvalues, rel=5e-3, abs=1e-6)
    assert reduced.basis[:, 0] == pytest.approx(direction, abs=3e-4)
    assert reduced.origin == pytest.approx(centre, abs=1e-3)
    if share:
        assert reduced.share == pytest.approx(share, abs=2e-4)
    else:
        assert exact(problem, dimensions=1).model().share > 0.9999


def test_the_mean_profile_keeps_what_the_conditional_mean_does():
    search = exact(SEVEN_TERMS, keep=0.99)
    reduced = search.model()
    shares = [1 - search.loss(size).value for size in (1, 2, 3, 4)]
    assert shares == pytest.approx([0.9207, 0.9677, 0.9871, 0.9962], abs=4e-4)
    assert reduced.dimensions == 4
    assert 1 - SEVEN_TERMS.nrmse(reduced.predict) ** 2 == pytest.approx(reduced.share, abs=2e-4)


def test_the_slice_and_its_box():
    reduced = exact(SEVEN_TERMS, keep=0.99, profile="slice", centred=False).model()
    assert (reduced.dimensions, reduced.share) == (3, pytest.approx(0.9919, abs=2e-4))
    centre = [0.51719, 0.51719, 0.55156, 0.44229, 0.5, 0.50017, 0.49836]
    assert reduced.origin == pytest.approx(centre, abs=2e-4)
    for size, share in enumerate([0.8132, 0.9606, 0.9858], 1):  # With the formula extended.
        basis = reduced.basis[:, :size]
        on_slice = SEVEN_TERMS.formula(reduced.origin + (X - reduced.origin) @ basis @ basis.T)
        assert 1 - np.mean((on_slice - Y) ** 2) / Y.var() == pytest.approx(share, abs=5e-4)
    corners = np.indices([2] * 7).reshape(7, -1).T
    along = (corners - reduced.origin) @ reduced.basis
    assert reduced.box.to_numpy() == pytest.approx(np.array([along.min(0), along.max(0)]).T)
    assert reduced.transform(corners) == pytest.approx((along - along.min(0)) / np.ptp(along, 0))


def test_chains_sample_their_density_and_pca_follows_them():
    rng = np.random.default_rng(0)
    corner = np.zeros((20_000, 2))  # From where the chains have to find their density themselves.
    *_, ends = metropolis_hastings(Code(call=lambda x: x.sum(1) ** 4), 0, corner, rng, sweeps=40)
    assert ends.mean(axis=0) == pytest.approx([0.726, 0.726], abs=0.006)
    hat = exact(TILTED_HAT, "pca", dimensions=1).model()
    assert np.degrees(np.arctan2(*hat.basis[::-1, 0])) == pytest.approx(-25.03, abs=0.6)
    assert hat.origin == pytest.approx([0.76564, 0.43177], abs=0.01)
    wave = exact(DAMPED_WAVE, "pca", dimensions=1, profile="slice").model()
    assert wave.share == pytest.approx(0.9610, abs=0.008)
    seven = exact(SEVEN_TERMS, "pca", dimensions=2, samples=50_000).model()
    assert seven.eigenvalues[[0, -1]] == pytest.approx([0.0751, 0.0860], abs=5e-4)
    on_slice = SEVEN_TERMS.formula(seven.origin + (X - seven.origin) @ seven.basis @ seven.basis.T)
    assert 1 - np.mean((on_slice - Y) ** 2) / Y.var() == pytest.approx(0.9202, abs=0.02)


@pytest.mark.parametrize("on_grid", [True, False])
@pytest.mark.parametrize(
    ("anchor", "centred", "keep", "removed", "share"),
    [
        (None, True, 0.99, [5, 6], 0.9996),
        (None, True, 0.95, [4, 5, 6], 0.9526),
        (None, False, 0.95, [4, 5, 6], 0.9737),
        (None, False, 0.90, [0, 1, 4, 5, 6], 0.9202),
        (0.5, False, 0.90, [0, 1, 5, 6], 0.9463),
        (0, False, 0.90, [5, 6], 0.9993),
        (1, True, 0.90, [5, 6], 0.9988),
        (1, False, 0.90, [5, 6], 0.9993),
    ],
)
def test_the_removal_of_inputs(grid, on_grid, anchor, centred, keep, removed, share):
    method = "anova" if anchor is None else "anchored-anova"
    options = {"keep": keep, "anchor": anchor, "centred": centred}
    if on_grid:
        reduced = ll.reduce(grid, method, space=SEVEN_TERMS.space, **options)
    else:
        reduced = exact(SEVEN_TERMS, method, **options).model()
    assert reduced.removed == tuple(f"x{k + 1}" for k in removed)
    assert reduced.share == pytest.approx(share, abs=1e-3)
    assert reduced.share_interval[0] >= keep


def test_an_offset_changes_only_the_uncentred_share():
    grid = fitted(lambda x: SEVEN_TERMS.formula(x) + 20, 7, 5, "centred", "polynomial")
    assert ll.reduce(grid, "anova").dimensions == 5
    assert ll.reduce(grid, "anova", centred=False).dimensions == 1


@pytest.mark.parametrize("on_grid", [True, False])
@pytest.mark.parametrize(("anchor", "loss"), [(None, 0.013791), (0, 0.220651)])
def test_truncation_by_order(grid, on_grid, anchor, loss):
    """The one interaction is 2 x0 x1: 4 / 144 of the variance, or 4 / 9 when anchored at 0."""
    method = "anova" if anchor is None else "anchored-anova"

    def reduced(**options):
        if on_grid:
            return ll.reduce(grid, method, anchor=anchor, **options)
        return exact(SEVEN_TERMS, method, anchor=anchor, **options).model()

    assert reduced(order=1).share == pytest.approx(1 - loss, abs=2e-3)
    pairs = reduced(order="auto")
    assert (pairs.order, pairs.dimensions) == (2, 7)
    assert pairs.predict(X[:9]) == pytest.approx(Y[:9], abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "anova", "dimensions": 2},
        {"dimensions": 1},
        {"dimensions": 1, "profile": "slice"},
        {"dimensions": 3},
    ],
)
def test_a_model_predicts_in_the_users_units_and_the_same_after_loading(options):
    grid = fitted(lambda x: 300 + (x[:, 0] + x[:, 2]) ** 2, 3, 3, "centred", "polynomial")
    space = {"T": (700, 1500), "idle": (0, 1), "p": ll.Real(0.1, 10, log=True)}
    ll.reduce(grid, space=space, **options).save("model.json")
    loaded = ll.ReducedModel.load("model.json")
    assert loaded.predict({"T": 900, "idle": 0.3, "p": 1}) == pytest.approx([300.5625], abs=1e-3)
    assert loaded.predict([[1100, 0, 1]]) == pytest.approx([301], abs=1e-3)
    assert loaded.distribution["p"] == "log-uniform from 0.1 to 10"
    if loaded.removed:
        for kept_only in ([{"T": 1100, "p": 1}], [[1100, 1]], np.array([1100, 1])):
            assert loaded.predict(kept_only) == pytest.approx([301])
    with pytest.raises(ll.InputError, match="outside its bounds"):
        loaded.predict({"T": 1600, "idle": 0, "p": 1})
    assert loaded.predict(np.empty((0, 3))).shape == (0,)


def test_saving_never_replaces_a_journal(grid):
    with ll.Learner({"x": (0, 1)}, path="run"), pytest.raises(ll.InputError, match="journal"):
        ll.reduce(grid, "anova").save("run/journal.jsonl")


def test_a_damaged_file_is_refused(grid):
    file = Path("model.json")
    ll.reduce(grid, "anova").save(file)
    whole = json.loads(file.read_text())
    for text in ("", "[]", json.dumps(whole)[:-9], json.dumps(whole | {"space": 3})):
        file.write_text(text)
        with pytest.raises(ll.InputError, match="not a reduced model"):
            ll.ReducedModel.load(file)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "activ"}, "Unknown method"),
        ({"keep": 99}, "write 0.99"),
        ({"keep": 0.9, "dimensions": 2}, "only one of keep and dimensions"),
        ({"dimensions": 8}, "from 1 to 7"),
        ({"order": 2}, "does not apply to active-subspace"),
        ({"method": "anchored-anova", "anchor": {"x9": 0}}, "Unknown input"),
        ({"method": "anchored-anova", "anchor": 3}, "share of each input's range"),
        ({"centered": False}, "Did you mean 'centred'"),
        ({"space": {"a": (0, 1)}}, "7 real inputs"),
    ],
)
def test_bad_requests(grid, options, message):
    with pytest.raises(ll.InputError, match=message):
        ll.reduce(grid, **options)


def test_a_constant_grid_has_nothing_to_keep():
    with pytest.raises(ll.LeadlineError, match="is constant"):
        ll.reduce(fitted(lambda x: np.full(len(x), 0.1), 2, 2))

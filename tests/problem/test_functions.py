import numpy as np
import pytest

from leadline.problem import functions


@pytest.mark.parametrize(
    ("problem", "x", "published"),
    [
        (functions.ackley(3), [0, 0, 0], 0),
        (functions.rosenbrock(4), [1, 1, 1, 1], 0),
        (functions.HARTMANN3, [0.114614, 0.555649, 0.852547], -3.86278),
        (functions.HARTMANN6, [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
    ],
)
def test_published_minima(problem, x, published):
    assert problem.formula(np.array([x]))[0] == pytest.approx(published, abs=1e-5)


def test_ishigami_has_its_analytic_variance():
    analytic = 7**2 / 8 + 0.1 * np.pi**4 / 5 + 0.01 * np.pi**8 / 18 + 0.5
    assert functions.ISHIGAMI.test_set()[1].var() == pytest.approx(analytic, rel=5e-3)

import numpy as np
import pytest
from situations import uniform

from leadline.strategies.sampling import neighbourhoods
from leadline.strategies.sampling.neighbourhoods import Neighbourhoods, nonlinearity, swap_scores


def literal_score(offsets):
    cohesion = np.mean([np.linalg.norm(u) for u in offsets])
    if offsets.shape[1] == 1:
        a, b = offsets[:, 0]
        return (1 - abs(a + b) / (abs(a) + abs(b) + abs(a - b))) / cohesion
    adhesion = np.mean(
        [np.linalg.norm(np.delete(offsets, i, 0) - u, axis=1).min() for i, u in enumerate(offsets)]
    )
    return adhesion / (np.sqrt(2) * cohesion) / cohesion


def literal_offer(x, centre, members, newcomer):
    swaps = [[*members[:j], newcomer, *members[j + 1 :]] for j in range(len(members))]
    return max([members, *swaps], key=lambda rows: literal_score(x[rows] - x[centre]))


@pytest.mark.parametrize("dimensions", [1, 2, 5])
def test_swap_scores_match_cohesion_and_adhesion(dimensions):
    offsets = np.random.default_rng(0).normal(size=(4, 2 * dimensions + 1, dimensions))
    expected = [[literal_score(np.delete(u, j, 0)) for j in range(len(u))] for u in offsets]
    np.testing.assert_allclose(swap_scores(offsets), expected)


def test_a_cross_polytope_scores_the_inverse_of_its_radius():
    offsets = 0.25 * np.vstack([np.eye(3), -np.eye(3), [[1, 1, 1]]])
    assert swap_scores(offsets[None])[0, -1] == pytest.approx(4)


def test_a_surrounding_neighbourhood_beats_a_nearer_cluster():
    cluster = [[0.1, 0], [0.101, 0.001], [0.102, -0.001], [0.103, 0]]
    built = Neighbourhoods(2)
    built.extend(np.array([[0, 0], *cluster, [0, 0.11], [-0.11, 0], [0, -0.11]]))
    assert set(built.members[0]) > {5, 6, 7}


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_arrivals_follow_the_greedy_rule(dimensions, monkeypatch):
    monkeypatch.setattr(neighbourhoods, "POOL", 100)
    size = 2 * dimensions
    x, built = uniform(size + 9, dimensions), Neighbourhoods(dimensions)
    built.extend(x[: size + 1])
    expected = [[j for j in range(size + 1) if j != i] for i in range(size + 1)]
    for new in range(size + 1, len(x)):
        before = [set(each) for each in expected]
        expected = [literal_offer(x, i, each, new) for i, each in enumerate(expected)]
        order = np.linalg.norm(x[:new] - x[new], axis=1).argsort().tolist()
        own = order[:size]
        for other in order[size:]:
            own = literal_offer(x, new, own, other)
        changed = [i for i, each in enumerate(expected) if set(each) != before[i]]
        expected.append(own)
        assert built.extend(x[[new]]).tolist() == [*changed, new]
        assert list(map(set, built.members.tolist())) == list(map(set, expected))


def test_a_large_build_finds_close_neighbours():
    x, built = uniform(6_000, 3), Neighbourhoods(3)
    built.extend(x)
    distances = np.linalg.norm(x[built.members] - x[:, None], axis=2)
    assert distances.min() > 0
    assert distances.mean() < len(x) ** (-1 / 3)


def test_nonlinearity_of_a_parabola_by_hand():
    # Around 1 with neighbours 0 and 3, x^2 has the slope 17 / 5 and misses by 2.4 and 1.2.
    offsets, rises = np.array([[[-1.0], [2.0]]]), np.array([[-1.0, 8.0]])
    assert nonlinearity(offsets, rises) == pytest.approx([3.6])


def test_nonlinearity_matches_least_squares_even_if_neighbours_lie_in_a_plane():
    rng = np.random.default_rng(1)
    offsets, rises = rng.normal(size=(6, 6, 3)), rng.normal(size=(6, 6))
    offsets[:3, :, 2] = offsets[:3, :, 0]
    expected = [
        np.abs(y - u @ np.linalg.lstsq(u, y)[0]).sum() for u, y in zip(offsets, rises, strict=True)
    ]
    np.testing.assert_allclose(nonlinearity(offsets, rises), expected)


def test_a_linear_output_has_no_nonlinearity():
    x, built = uniform(50, 3), Neighbourhoods(3)
    assert not built.nonlinearity(7 + x @ [1, -2, 3], built.extend(x)).any()

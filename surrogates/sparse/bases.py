"""Hierarchical bases of one input.

Nodes come in groups, numbered by depth from 0. A node's function is 1 there, and 0 at all other
nodes of its depth or less. Depth 0 is the constant, and at any x at most one function of each depth
is not zero. The thesis's level is the depth less one.
"""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

Matrix = Any


@dataclass(frozen=True)
class Basis(ABC):
    """The nodes of one input, and a function for each.

    Attributes:
        opening: The nodes of depths 0, 1 and 2, which are 0, 1/2 and 1 in some order.
    """

    opening: tuple[float, float, float]
    deepest: ClassVar[int]

    @abstractmethod
    def bits(self, depth: Any) -> Any:
        """The binary logarithm of the number of nodes at a depth."""

    @abstractmethod
    def nodes(self, top: int) -> np.ndarray:
        """The nodes of depths 0 to `top`, in the order of their numbers."""

    @abstractmethod
    def table(self, x: np.ndarray, top: int, slope: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Which function of each depth covers each x, and its value or slope. Both (top + 1, n)."""

    @abstractmethod
    def gauss_rule(self, top: int) -> tuple[np.ndarray, np.ndarray]:
        """Points and weights that integrate products of two functions exactly."""

    def starts(self, top: int) -> np.ndarray:
        """(top + 2,) the number of each depth's first node, and last the number of nodes."""
        return np.append(0, np.cumsum(1 << self.bits(np.arange(top + 1))))

    def sizes(self, depths: np.ndarray) -> np.ndarray:
        """(s,) the number of points of each subspace, as a float that cannot overflow."""
        return np.exp2(self.bits(depths).sum(axis=1).clip(max=99))

    def matrix(self, x: np.ndarray, top: int) -> Matrix:
        """(n, nodes) every function's value at x."""
        index, values = self.table(x, top)
        starts = self.starts(top)
        if starts[-1] == top + 1:
            return values.T
        columns, rows = (index + starts[:-1, None]).T, np.arange(len(x) + 1) * (top + 1)
        return sparse.csr_array((values.T.ravel(), columns.ravel(), rows), (len(x), starts[-1]))

    def functional(self, top: int, at: float | None) -> np.ndarray:
        """(nodes,) every function's value at one point, or with None its integral."""
        x, weights = self.gauss_rule(top) if at is None else (np.array([at]), np.ones(1))
        return weights @ self.matrix(x, top)


class Linear(Basis):
    """Hat functions on repeatedly halved intervals."""

    deepest = 24
    degree = 1

    def bits(self, depth: Any) -> Any:
        return np.maximum(depth, 2) - 2

    def nodes(self, top: int) -> np.ndarray:
        finer = [np.arange(1, 2**level, 2) / 2**level for level in range(2, top)]
        return np.concatenate([self.opening[: top + 1], *finer])

    def table(self, x: np.ndarray, top: int, slope: bool = False) -> tuple[np.ndarray, np.ndarray]:
        index, values = np.zeros((top + 1, len(x)), np.intp), np.empty((top + 1, len(x)))
        values[:3] = self._coarse(x, min(top, 2), slope)
        if top > 2:
            cells = 2.0 ** np.arange(1, top - 1)[:, None]
            scaled = np.minimum(x, 1 - 2.0**-53) * cells
            index[3:] = whole = np.floor(scaled)
            scaled -= whole
            scaled *= 2
            scaled -= 1
            values[3:] = self._bump(scaled, index[3:], slope)
            if slope:
                values[3:] *= 2 * cells
        return index, values

    def gauss_rule(self, top: int) -> tuple[np.ndarray, np.ndarray]:
        cells = 2 ** max(top - 1, 0)
        x, weights = _gauss(self.degree + 1)
        return ((np.arange(cells)[:, None] + x) / cells).ravel(), np.tile(weights / cells, cells)

    def _coarse(self, x: np.ndarray, top: int, slope: bool) -> np.ndarray:
        values = np.empty((top + 1, len(x)))
        values[:2] = _newton(self.nodes(min(top, 1)), x, slope)
        if top == 2:
            offset = np.minimum(x, 1 - 2.0**-53) - self.opening[2]
            hat = 1 - 2 * np.abs(offset)
            values[2] = np.copysign(2, -offset) * (hat >= 0) if slope else np.maximum(hat, 0)
        return values

    def _bump(self, u: np.ndarray, index: np.ndarray, slope: bool) -> np.ndarray:
        """The function on its support, which u spans from -1 to 1."""
        return np.copysign(1, -u) if slope else 1 - np.abs(u)


class Cubic(Linear):
    """On the hats' supports, cubics that vanish at the three nearest coarser nodes (Bungartz)."""

    degree = 3

    def _coarse(self, x: np.ndarray, top: int, slope: bool) -> np.ndarray:
        return _newton(self.nodes(top), x, slope)

    def _bump(self, u: np.ndarray, index: np.ndarray, slope: bool) -> np.ndarray:
        # The third zero is at u = 3 for a left child, and at -3 for a right one.
        lean = ((index & 1) * 2 - 1) / 3
        return lean - 2 * u - 3 * lean * u * u if slope else (1 - u * u) * (1 + lean * u)


class Polynomial(Basis):
    """Newton's polynomials on Leja points: each depth adds one node and one degree."""

    deepest = 256

    def bits(self, depth: Any) -> Any:
        return np.zeros_like(depth)

    def nodes(self, top: int) -> np.ndarray:
        return _leja(self.opening, self.deepest + 1)[: top + 1]

    def table(self, x: np.ndarray, top: int, slope: bool = False) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((top + 1, len(x)), np.intp), _newton(self.nodes(top), x, slope)

    def gauss_rule(self, top: int) -> tuple[np.ndarray, np.ndarray]:
        return _gauss(top + 1)


BASES: dict[str, type[Linear | Polynomial]] = {
    "linear": Linear,
    "cubic": Cubic,
    "polynomial": Polynomial,
}


@functools.cache
def _gauss(count: int) -> tuple[np.ndarray, np.ndarray]:
    x, weights = np.polynomial.legendre.leggauss(count)
    return (x + 1) / 2, weights / 2


def _newton(nodes: np.ndarray, x: np.ndarray, slope: bool) -> np.ndarray:
    """(nodes, n) the polynomials that are 1 at a node and 0 at those before it."""
    values = np.ones((len(nodes), len(x)))
    slopes = np.zeros_like(values) if slope else values
    for k, scale in enumerate(_newton_scales(tuple(nodes.tolist()))):
        factor = (x - nodes[k]) * scale
        if slope:
            slopes[k + 1] = slopes[k] * factor + values[k] * scale
        np.multiply(values[k], factor, out=values[k + 1])
    return slopes


@functools.cache
def _newton_scales(nodes: tuple[float, ...]) -> np.ndarray:
    products = np.array([np.prod(node - np.array(nodes[:k])) for k, node in enumerate(nodes)])
    return products[:-1] / products[1:]


@functools.cache
def _leja(opening: tuple[float, ...], count: int) -> np.ndarray:
    """Each point maximises the product of its distances to those before it."""
    # Rounded, and ties broken with a margin, so that every machine finds the very same points.
    candidates = np.rint(np.sin(np.linspace(0, np.pi / 2, 2**13 + 1)) ** 2 * 2**28) / 2**28
    nodes, product = list(opening), np.ones(len(candidates))
    for k in range(count):
        if k == len(nodes):
            nodes.append(candidates[np.argmax(product > 1 - 1e-9)])
        product *= np.abs(candidates - nodes[k])
        product /= product.max()
    return np.array(nodes)

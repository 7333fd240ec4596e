"""How much to widen or narrow a GP's variance at a point, judging by the errors made near it."""

import torch
from torch import Tensor

NEIGHBOURS = 10
# The weight of the GP's own opinion, beside about three for the neighbours together.
PRIOR_WEIGHT = 0.1


class Neighbours:
    """The nearest results to each of the m points `x`, kept up as results are added."""

    def __init__(self, x: Tensor) -> None:
        self.x = x
        self._known = 0
        self._distances = x.new_empty((len(x), 0))
        self._rows = torch.empty((len(x), 0), dtype=torch.long, device=x.device)
        self._weights = self._distances

    def update(self, results: Tensor) -> None:
        """`results` holds all results' coordinates, of which only the new ones are looked at."""
        for start in range(self._known, len(results), 512):
            new = torch.cdist(self.x, results[start : start + 512])
            if self._distances.shape[1] == NEIGHBOURS:
                self._merge(new, start, (new.amin(1) < self._distances[:, -1]).nonzero()[:, 0])
            else:
                self._merge(new, start, None)
        self._known = len(results)

    def nearest(self) -> tuple[Tensor, Tensor]:
        """(m, k) the distances to the nearest results in rising order, and their rows."""
        return self._distances, self._rows

    def inflation(self, squared_scores: Tensor) -> Tensor:
        """(m,) the local mean of the results' squared standardised errors."""
        total = (self._weights * squared_scores[self._rows]).sum(1)
        return (total + PRIOR_WEIGHT) / (self._weights.sum(1) + PRIOR_WEIGHT)

    def _merge(self, new: Tensor, start: int, affected: Tensor | None) -> None:
        some = slice(None) if affected is None else affected
        distances = torch.cat([self._distances[some], new[some]], dim=1)
        numbers = torch.arange(start, start + new.shape[1], device=new.device)
        rows = torch.cat([self._rows[some], numbers.expand(len(distances), -1)], dim=1)
        distances, order = distances.topk(min(NEIGHBOURS, distances.shape[1]), largest=False)
        # Zero at the farthest neighbour, so that the average is continuous in x.
        weights = 1 - (distances / distances[:, -1:].clamp_min(1e-300)).square()
        if affected is None:
            self._distances, self._rows, self._weights = distances, rows.gather(1, order), weights
        else:
            self._distances[some], self._weights[some] = distances, weights
            self._rows[some] = rows.gather(1, order)

"""CPU time to choose a point on Hartmann 6-D, on one thread, beside BoTorch."""

import argparse
import time

import numpy as np
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood
from threadpoolctl import threadpool_limits

import leadline as ll
from leadline.problem.functions import HARTMANN6


def time_leadline(results):
    """Times of `tell` + `ask` from 0.8 to 1.25 times that many results, over several refits."""
    learner, seconds = ll.Learner(HARTMANN6.space), []
    (point,) = learner.ask()
    for _ in range(int(1.25 * results)):
        value = HARTMANN6(**point)
        start = time.process_time()
        learner.tell(point, value)
        (point,) = learner.ask()
        seconds.append(time.process_time() - start)
    return np.array(seconds[int(0.8 * results) :]), sum(seconds), learner.result().data


def time_botorch(x, y):
    """The time of a fit, and of taking in a result and finding the largest of 256 variances."""
    start = time.process_time()
    model = SingleTaskGP(x[:-9], y[:-9])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    fit, steps = time.process_time() - start, []
    for count in range(len(x) - 8, len(x) + 1):
        start = time.process_time()
        # Quicker at this size than condition_on_observations.
        model.set_train_data(x[:count], model.outcome_transform(y[:count])[0][:, 0], strict=False)
        with torch.no_grad():
            model.posterior(torch.rand(256, 6, dtype=torch.float64)).variance.argmax()
        steps.append(time.process_time() - start)
    return fit, np.median(steps)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, nargs="+", default=[200, 1000])
    torch.set_num_threads(1)
    threadpool_limits(1)
    for results in parser.parse_args().results:
        seconds, total, data = time_leadline(results)
        table = torch.tensor(data[[*HARTMANN6.space.names, "value"]].to_numpy()[:results])
        fit, step = time_botorch(table[:, :-1], table[:, -1:])
        median, mean = np.median(seconds), seconds.mean()
        print(
            f"{results} results (the whole run of {len(data)} took {total:.1f} s)\n"
            f"  median {1e3 * median:.1f} ms; BoTorch's step {1e3 * step:.0f} ms; "
            f"{step / median:.1f} x\n"
            f"  mean with refits {1e3 * mean:.0f} ms; BoTorch's refit and step {fit + step:.2f} s; "
            f"{(fit + step) / mean:.0f} x"
        )


if __name__ == "__main__":
    main()

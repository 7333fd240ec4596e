"""Each peer's median error after 200 evaluations. Updates peers.json, which saving.py reads."""

import argparse
import functools
import json
import warnings
from pathlib import Path

import adaptive
import numpy as np
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood
from problems import BY_NAME, HELD_OUT, TUNING, Noisy, oracle_of
from scipy.interpolate import LinearNDInterpolator
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from smt.surrogate_models import KRG
from threadpoolctl import threadpool_limits

FIGURES = Path(__file__).with_name("peers.json")
BUDGET = 200
# Beyond this, adaptive's triangulation takes seconds a point.
MAX_ADAPTIVE_INPUTS = 4


def sobol(dimensions, seed, count=BUDGET):
    return qmc.Sobol(dimensions, rng=seed).random(256)[:count]


def botorch_gp(f, dimensions, seed, noisy, active):
    """The default SingleTaskGP. Active: the largest of 256 variances, with a refit every 20."""
    torch.manual_seed(seed)
    x = torch.tensor(sobol(dimensions, seed, 20 if active else BUDGET))
    y = torch.tensor(f(x.numpy()))[:, None]
    while True:
        model = SingleTaskGP(x, y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if len(x) == BUDGET:
            return lambda q, model=model: np.concatenate(
                [model.posterior(b).mean.detach()[:, 0] for b in torch.tensor(q).split(512)]
            )
        for _ in range(20):
            candidates = torch.rand(256, dimensions, dtype=torch.float64)
            with torch.no_grad():
                point = candidates[model.posterior(candidates).variance.argmax()][None]
                value = torch.tensor(f(point.numpy()))[:, None]
                model = model.condition_on_observations(point, value)
            x, y = torch.cat([x, point]), torch.cat([y, value])


def smt_kriging(f, dimensions, seed, noisy, correlation):
    model = KRG(
        corr=correlation, hyper_opt="Cobyla", n_start=2, eval_noise=noisy, print_global=False
    )
    x = sobol(dimensions, seed)
    model.set_training_values(x, f(x))
    model.train()
    return lambda q: model.predict_values(q)[:, 0]


def sklearn_gp(f, dimensions, seed, noisy, smoothness):
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(dimensions), nu=smoothness)
    if noisy:
        kernel += kernels.WhiteKernel(0.01)
    model = GaussianProcessRegressor(
        kernel, alpha=1e-8, n_restarts_optimizer=4, normalize_y=True, random_state=seed
    )
    x = sobol(dimensions, seed)
    return model.fit(x, f(x)).predict


def adaptive_learner(f, dimensions, seed, noisy):
    """Its own points, and linear interpolation."""

    def function(x):
        return f(np.reshape(x, (1, dimensions)))[0]

    if dimensions == 1:
        learner = adaptive.Learner1D(function, (0, 1))
    else:
        learner = adaptive.LearnerND(function, [(0, 1)] * dimensions)
    adaptive.runner.simple(learner, npoints_goal=BUDGET)
    x, y = map(np.array, zip(*sorted(learner.data.items()), strict=True))
    return (lambda q: np.interp(q[:, 0], x, y)) if dimensions == 1 else LinearNDInterpolator(x, y)


PEERS = {
    "BoTorch, Sobol": functools.partial(botorch_gp, active=False),
    "BoTorch, active": functools.partial(botorch_gp, active=True),
    "SMT Gaussian": functools.partial(smt_kriging, correlation="squar_exp"),
    "SMT Matern 5/2": functools.partial(smt_kriging, correlation="matern52"),
    "scikit-learn RBF": functools.partial(sklearn_gp, smoothness=np.inf),
    "scikit-learn Matern 5/2": functools.partial(sklearn_gp, smoothness=2.5),
    "adaptive": adaptive_learner,
}


def error_of(peer, problem, seed):
    oracle, (low, high) = oracle_of(problem, seed), np.transpose(problem.bounds)
    noisy = isinstance(problem, Noisy)
    predict = PEERS[peer](lambda x: oracle(low + x * (high - low)), len(low), seed, noisy)
    return problem.nrmse(lambda x: predict((x - low) / (high - low)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [problem.name for problem in TUNING + HELD_OUT]
    parser.add_argument("--problems", nargs="+", choices=BY_NAME, default=names)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    threadpool_limits(1)
    for name in arguments.problems:
        problem, row = BY_NAME[name], {}
        for peer in PEERS:
            if peer != "adaptive" or len(problem.bounds) <= MAX_ADAPTIVE_INPUTS:
                errors = [error_of(peer, problem, seed) for seed in range(arguments.seeds)]
                row[peer] = float(f"{np.median(errors):.3g}")
        print(name, row, flush=True)
        FIGURES.write_text(
            json.dumps(json.loads(FIGURES.read_text()) | {name: row}, indent=1) + "\n"
        )


if __name__ == "__main__":
    main()

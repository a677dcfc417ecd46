"""The default strategy: first one slide of each kind, then those whose labels would teach most."""

import numpy as np
from numpy.random import Generator

from premix_cli.acquisition.contract import Slides
from premix_cli.base.arrays import Floats, Ints, Mask

COARSE_AXES = 16
_MOST_CLUSTERED = 4000  # clustering takes memory by the square


def auto(slides: Slides, budget: int, rng: Generator) -> Ints:
    from_nothing = not slides.chosen.any() and 1 < budget <= _MOST_CLUSTERED
    return (one_of_each_kind if from_nothing else most_informative)(slides, budget, rng)


def one_of_each_kind(slides: Slides, budget: int, rng: Generator) -> Ints:
    """The most typical slide of each of Ward's clusters, in which a rare kind counts as much."""
    from sklearn.cluster import AgglomerativeClustering  # slow to import

    some = rng.permutation(slides.candidates)[:_MOST_CLUSTERED]
    x = _unit(slides.embeddings[some])
    x = _unit(x @ np.linalg.svd(x, full_matrices=False)[2][:COARSE_AXES].T)
    kinds, picks = AgglomerativeClustering(budget).fit_predict(x), np.empty(budget, np.int64)
    for place, kind in enumerate(np.argsort(np.bincount(kinds), kind="stable")):
        # A member comes before any other slide, whose cosine is at most 1.
        typicality = x @ x[kinds == kind].mean(axis=0) + 2 * (kinds == kind)
        typicality = typicality.round(9)  # the members of a pair tie, and noise must not decide
        preferred = _open(slides, picks[:place])[some]
        allowed = preferred if preferred.any() else ~np.isin(some, picks[:place])
        picks[place] = some[np.where(allowed, typicality, -np.inf).argmax()]
    return picks


def most_informative(slides: Slides, budget: int, rng: Generator) -> Ints:
    """Greedily, the slide whose label would most lower sum(doubt * variance) over all slides.

    The variances are those of a Bayesian linear model with a unit prior and unit noise. They do not
    depend on what the labels turn out to be, so each pick allows for those before it. With its
    covariance S and D = sum(doubt x x^T), a slide x gains x^T S D S x / (1 + x^T S x).
    """
    x = np.c_[_unit(slides.embeddings), np.ones(len(slides.chosen))]
    doubt = _doubt(slides.probabilities) * rng.gamma(4, size=len(x))  # so that seeds differ
    doubted = (x.T * doubt) @ x
    covariance = np.linalg.inv(np.eye(x.shape[1]) + x[slides.chosen].T @ x[slides.chosen])
    gains = np.einsum("ij,ij->i", x @ (covariance @ doubted @ covariance), x)
    variances = 1 + np.einsum("ij,ij->i", x @ covariance, x)

    picks = np.empty(budget, np.int64)
    for place in range(budget):
        pick = picks[place] = np.where(
            _open(slides, picks[:place]), gains / variances, -np.inf
        ).argmax()
        learnt = covariance @ x[pick] / np.sqrt(variances[pick])
        along, across = x @ learnt, x @ (covariance @ (doubted @ learnt))
        gains += along * (along * (learnt @ doubted @ learnt) - 2 * across)
        variances -= along**2
        covariance -= np.outer(learnt, learnt)
    return picks


def _open(slides: Slides, picks: Ints) -> Mask:
    """Those that may be picked next: of new patients, for as long as there are any."""
    free = ~slides.chosen
    free[picks] = False
    if slides.patients is None:
        return free
    fresh: Mask = free & ~np.isin(slides.patients, slides.patients[picks])
    return fresh if fresh.any() else free


def _unit(embeddings: Floats) -> Floats:
    centred = embeddings - embeddings.mean(axis=0, dtype=np.float64)
    unit: Floats = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-12)
    return unit


def _doubt(probabilities: Floats) -> Floats:
    """(1 - the margin between the two likeliest classes)^2, or 1 without a classifier."""
    if probabilities.shape[1] < 2:
        return np.ones(len(probabilities))
    ordered = np.sort(probabilities, axis=1)
    doubt: Floats = np.square(1 - ordered[:, -1] + ordered[:, -2]) + 1e-9
    return doubt

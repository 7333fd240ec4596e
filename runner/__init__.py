"""Leadline chooses which expensive simulation to run next, until your question is answered."""

import lazy_loader

# Lazy, so that an oracle's worker never loads torch, and a `Learner` never loads Ray.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

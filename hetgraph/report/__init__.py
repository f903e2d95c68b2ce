"""Plots, and the HTML report. Matplotlib is imported only when something is drawn."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plot"])

"""Recommendation on heterogeneous networks.

The names in ``__init__.pyi`` are imported when first used, so that the command line starts quickly.
"""

import lazy_loader

from hetgraph.base.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

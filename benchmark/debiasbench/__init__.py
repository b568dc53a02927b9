"""Benchmark and apply methods that correct regressions on LLM labels.

The public names are listed in `__init__.pyi`. Each is imported on first use, so a command pays only for what it needs.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "list"]  # `import *` must not shadow the built-in.

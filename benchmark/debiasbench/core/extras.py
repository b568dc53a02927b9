"""Optional dependencies."""

from importlib.util import find_spec

from debiasbench.core.errors import InputError

_PACKAGES = {"openai": ["openai"], "local": ["torch", "transformers"], "dask": ["distributed"]}


def require(extra: str, user: str = "This annotator") -> None:
    missing = [package for package in _PACKAGES[extra] if find_spec(package) is None]
    if missing:
        raise InputError(
            f'{user} needs {" and ".join(missing)}. In your clone of debiasbench, run: pip install ".[{extra}]"'
        )

"""A report as HTML, from the templates in templates/. A page holds its style and pictures, so it is one file."""

from base64 import b64encode
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment


def fill_template(name: str, package: str = "debiasbench.render", **values: object) -> str:
    """Fill one of a package's templates, which may extend the shared ones.

    fragment.html takes `sections`. page.html also takes a `title`, a `subtitle` and the pictures' `images` by name.
    """
    return _environment(package).get_template(name).render(values)


@cache
def _environment(package: str) -> "Environment":
    from jinja2 import ChoiceLoader, Environment, PackageLoader

    loader = ChoiceLoader([PackageLoader(package), PackageLoader("debiasbench.render")])
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment

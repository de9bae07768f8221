"""A MkDocs hook: the build fails if the API reference lacks an exported name or an argument."""

import inspect
import pkgutil
import re
from importlib import import_module

from mkdocs.exceptions import PluginError

import verified_knn


def on_page_content(html, page, **context):
    if page.file.src_uri != "reference/api.md":
        return
    packages = [
        m.name for m in pkgutil.walk_packages(verified_knn.__path__, "verified_knn.") if m.ispkg
    ]
    modules = [verified_knn, *map(import_module, packages)]
    exported = {name for module in modules for name in getattr(module, "__all__", ())}
    if missing := exported - set(re.findall(r'<h\d id="[\w.]*\.(\w+)"', html)):
        raise PluginError(f"reference/api.md lacks {', '.join(sorted(missing))}.")
    names = re.findall(r'<h\d id="(verified_knn[\w.]*)"', html)
    if missing := [f"{name}({it})" for name in names for it in unexplained(name)]:
        raise PluginError("These arguments are not explained:\n" + "\n".join(missing))


def unexplained(name):
    """The arguments of a function or a class that its docstring does not mention."""
    try:
        value = pkgutil.resolve_name(name)
        arguments = set(inspect.signature(value).parameters) - {"self"}
    except (AttributeError, TypeError, ValueError):  # an attribute, a module or an exception
        return []
    docstrings = [inspect.getdoc(it) or "" for it in (value, value.__init__)]
    return sorted(arguments - set(re.findall(r"\w+", " ".join(docstrings))))

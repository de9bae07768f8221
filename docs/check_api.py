"""A MkDocs hook: the build fails if the API reference lacks a name that a package exports."""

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

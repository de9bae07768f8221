"""A MkDocs hook: the build fails if the API reference lacks an exported name or an argument."""

import ast
import pkgutil
import re
from html import unescape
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
    _, *pieces = re.split(r'<h\d id="([^"]*)"', html)
    sections = zip(pieces[::2], pieces[1::2], strict=True)
    if missing := [f"{name}({it})" for name, section in sections for it in unexplained(section)]:
        raise PluginError("These arguments are not explained:\n" + "\n".join(missing))


def unexplained(section):
    """The arguments in a section's signature that its text, without the examples, never names."""
    shown = re.search(r'(?s)<div class="doc-signature.*?</div>', section)
    if not shown or not re.match(r"\w+\(", signature := text_of(shown[0])):
        return []  # a module, an attribute, or a class whose constructor is not shown
    nodes = ast.walk(ast.parse(f"def {signature}: ...").body[0].args)
    arguments = {node.arg for node in nodes if isinstance(node, ast.arg)}
    prose = text_of(re.sub(r"(?s)<pre.*?</pre>", " ", section[shown.end() :]))
    return sorted(arguments - set(re.findall(r"\w+", prose)))


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html)).strip()

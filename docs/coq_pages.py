"""A MkDocs hook: a page for each Coq file, and links from Coq names to their definitions."""

import re
from collections import Counter
from html import escape
from pathlib import Path

from coq_names import NAME, PROVED, read, read_development
from mkdocs.structure.files import File, InclusionLevel
from mkdocs.utils import get_relative_url
from pygments.lexers import get_lexer_by_name
from pygments.token import STANDARD_TYPES

COQ = Path(__file__).resolve().parents[1] / "coq_reference"
LEXER = get_lexer_by_name("coq")
LISTING = "<!-- listing -->"
# The file that an excerpt comes from is named above it.
FILE_OR_FENCE = re.compile(r"`([\w/]+/\w+\.v)`|^```coq\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
DEFAULT_FILE = "Search.v"  # for other code, such as the tutorial's own files
INLINE_CODE = re.compile(r"<(a|h\d)\b.*?</\1>|<code>([\w/.]+)</code>", re.DOTALL)

sources = {}
anchors = {}
listings = []  # of the page being built


def page_of(file):
    return f"coq/{file.removesuffix('.v')}"


def url(file, page):
    return get_relative_url(f"{page_of(file)}.html", page.url)


def link(target, page, html):
    address = f"{url(target.file, page)}#{anchors[target]}"
    return f'<a class="coq" href="{address}" title="{target.kind} in {target.file}">{html}</a>'


def highlighted(text, marks):
    """The text as Pygments colours it. `marks` has the HTML for the names at some places."""
    html, done = [], 0
    for position, token, value in LEXER.get_tokens_unprocessed(text):
        if position in marks:
            html.append(marks[position])
            done = NAME.match(text, position).end()
        if rest := value[max(done - position, 0) :]:
            style = STANDARD_TYPES.get(token, "n")
            is_plain = style in ("", "n", "w", "err")
            html.append(
                escape(rest) if is_plain else f'<span class="{style}">{escape(rest)}</span>'
            )
    return f'<div class="highlight"><pre><code>{"".join(html)}</code></pre></div>'


def whole_file(source, page):
    marks = {}
    for position, target in source.links.items():
        name = NAME.match(source.text, position)[0]
        definition = f'<b id="{anchors[target]}">{name}</b>'
        marks[position] = definition if source.defines(position) else link(target, page, name)
    return highlighted(source.text, marks)


def excerpt(code, file, page):
    """An excerpt has the links that it has in its file. Other code has those of the file's end."""
    source = sources[file]
    marks, start = {}, 0
    for part in code.split("\n\n"):
        links = links_of_quotation(part, source)
        if links is None:
            links = read("", part, [], source.visible).links
        for position, target in links.items():
            if target in anchors:
                marks[start + position] = link(target, page, NAME.match(part, position)[0])
        start += len(part) + 2
    return highlighted(code, marks)


def links_of_quotation(part, source):
    """The links of a part of `source` or of a file before it, whatever its indentation."""
    pattern = re.compile(r"(?<![\w'.])" + r"\s+".join(map(re.escape, part.split())))
    files = list(sources.values())
    for other in reversed(files[: files.index(source) + 1]):
        if found := pattern.search(other.text):
            there = NAME.finditer(other.text, *found.span())
            pairs = zip(NAME.finditer(part), there, strict=True)
            return {a.start(): other.links[b.start()] for a, b in pairs if b.start() in other.links}
    return None


def title(source):
    heading = re.match(r"\(\*\* \* (.*?)(?: \*\)|\n)", source.text)
    return re.sub(r"\[(.*?)\]", r"`\1`", heading[1]) if heading else ""


def index():
    lines = [
        "# The Coq sources\n",
        "These are the Coq files of `coq_reference/`, in the order in which they are built. A name"
        " that the development defines is a link to its definition. The other names are bound"
        " variables, or come from Coq's standard library or from Flocq. The"
        " [course](../tutorial/index.md) explains the central files. The numbered steps in"
        " `floats/` are those of [Exactness](../explanation/exactness.md).\n",
        "| file | subject | theorems and lemmas |\n|---|---|---|",
    ]
    for file, source in sources.items():
        proofs = sum(target.kind in ("Theorem", "Lemma") for target in source.definitions())
        lines.append(f"| [{file}](../{page_of(file)}.md) | {title(source)} | {proofs} |")
    return "\n".join(lines)


def on_files(files, config):
    sources.clear()
    anchors.clear()
    for source in read_development(COQ):
        sources[source.file] = source
        seen = Counter()  # each section may have its own variable of one name
        for target in source.definitions():
            seen[target.name] += 1
            repeat = f"-{seen[target.name]}" if seen[target.name] > 1 else ""
            anchors[target] = target.name.replace("'", "-prime") + repeat
        back = get_relative_url("coq/index.md", f"{page_of(source.file)}.md")
        text = f"# {source.file}\n\n[All the files]({back})\n\n{LISTING}\n"
        path, hidden = f"{page_of(source.file)}.md", InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, path, content=text, inclusion=hidden))
    files.append(File.generated(config, "coq/index.md", content=index()))


def on_page_markdown(markdown, page, **context):
    listings.clear()
    file = DEFAULT_FILE

    def set_aside(match):
        nonlocal file
        if match[1]:
            named = match[1].removeprefix("coq_reference/")
            file = named if named in sources else DEFAULT_FILE
            return match[0]
        listings.append(excerpt(match[2], file, page))
        return LISTING

    if LISTING in markdown:
        source = sources[page.file.src_uri.removeprefix("coq/").removesuffix(".md") + ".v"]
        listings.append(f'<div class="coq-file">{whole_file(source, page)}</div>')
        page.meta["search"] = {"exclude": True}
        return markdown
    return FILE_OR_FENCE.sub(set_aside, markdown)


def names_in_prose(page):
    """The names that a page's sentences can only mean as Coq's: not `count`, which is a word."""
    in_tutorial = page.file.src_uri.startswith("tutorial/")
    names = {}
    for target in reversed(anchors):
        is_distinct = re.search(r"_|[a-z][A-Z]", target.name) and target.kind != "field"
        is_taught = in_tutorial and not target.file.startswith("floats/")
        if is_distinct and (is_taught or target.kind in PROVED):
            names[target.name] = target
    return names if in_tutorial or page.file.src_uri.startswith(("explanation/", "coq/")) else {}


def on_page_content(html, page, **context):
    names = names_in_prose(page)

    def with_link(match):
        file = (match[2] or "").removeprefix("coq_reference/")
        if file in sources:
            return f'<a href="{url(file, page)}">{match[0]}</a>'
        return link(names[match[2]], page, match[0]) if match[2] in names else match[0]

    html = INLINE_CODE.sub(with_link, html)
    return re.sub(LISTING, lambda _: listings.pop(0), html)

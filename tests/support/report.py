"""Reading an audit's HTML report."""

from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    """The report's elements and text, as a browser would find them."""

    def __init__(self, path="audit.html"):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    @property
    def balls(self):
        return [(tag, attrs) for tag, attrs in self.elements if attrs.get("class") == "ball"]

    def between(self, first, last):
        return self.text.partition(first)[2].partition(last)[0]

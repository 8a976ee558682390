"""Accepts only the minihtml that Sublime documents, and no link that runs a command."""

import re
from html.parser import HTMLParser

from .core import require

TAGS = "html head style body h1 h2 h3 h4 h5 h6 div p ul ol li b strong i em u big small a code var tt br span"
ATTRIBUTES = "class id style href title"
PROPERTIES = """display position top right bottom left margin padding border border-radius color background-color
font-family font-size font-style font-weight line-height text-align list-style-type text-decoration white-space"""


class MiniHtml(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source = source
        self.text = ""
        self.links = {}
        self._open_tags = []
        require(not re.search(r"&(?!#?\w+;)", source), f"unescaped & in {source}")
        self.feed(source)
        require(not self._open_tags, f"unclosed tags in {source}")

    def handle_starttag(self, tag, attributes):
        require(tag in TAGS.split(), f"minihtml has no <{tag}>")
        require({name for name, _ in attributes} <= set(ATTRIBUTES.split()), f"unlisted attributes: {attributes}")
        require(
            not dict(attributes).get("href", "").startswith("subl:"), f"a subl: link would run a command: {attributes}"
        )
        if tag != "br":
            self._open_tags.append((tag, dict(attributes)))

    def handle_endtag(self, tag):
        require(self._open_tags and self._open_tags.pop()[0] == tag, f"</{tag}> has no matching start tag")
        if tag in ("div", "p"):
            self.text += "\n"

    def handle_data(self, data):
        tag, attributes = self._open_tags[-1]
        data = data.replace("\xa0", " ")
        if tag == "style":
            for name, value in re.findall(r"([\w-]+)\s*:\s*([^;}]+)", data):
                require(name in PROPERTIES.split() and "%" not in value, f"minihtml has no {name}: {value}")
                require(
                    not re.search(r"#[0-9a-f]{3}|rgb", value), f"the literal colour {value} ignores the colour scheme"
                )
        elif tag == "a":
            self.links[data] = attributes["href"]
            self.text += f"[{data}]"
        else:
            self.text += data

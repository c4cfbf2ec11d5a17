"""Finds the parts of a text that must stay as they are: code and embedded JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator

Span = tuple[int, int]

# An unclosed fence, docstring or comment runs to the end, which also keeps the search linear.
_DELIMITED = re.compile(
    r"^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+\n.*?(?:^[ \t>]*+(?P=fence)[`~]*+[ \t\r]*+$|\Z)"
    r"|```.*?(?:```|\Z)|(?P<quotes>\"\"\"|''').*?(?:(?P=quotes)|\Z)|^[ \t]*+/\*.*?(?:\*/|\Z)",
    re.MULTILINE | re.DOTALL,
)
# An indented line is code unless it reads as a list item or as a sentence.
_INDENTED = re.compile(
    r"^(?: {2,}+|\t)[ \t]*+(?![-*+•]\s|\d+[.)]\s|[A-Z][a-z]*+,? [a-z]|[a-z]++(?:,? [a-z]++){4})\S",
    re.MULTILINE,
)
_LIST_ITEM = re.compile(r"^\s*+(?:[-*+•]|\d+[.)]) (?![\w-]++:\s)", re.MULTILINE)
_CODE_LINE = re.compile(
    r"""^(?://|\#[ ][^\n]*+\n\#\s|\#[ ]?(?:include|define|ifn?def|endif|undef)\b|\#if[ ]
    |(?:async[ ])?(?:def|class|fn|func|function)[ ]\w++[(:<]|import[ ][\w.]++(?:[ ]as[ ]\w++|,.*)?\r?$
    |from[ ][\w.]++[ ]import[ ]|(?:const|let|var)[ ]\w++[ ]?[=:]|\#!/|\$[ ]\w|@\w++[(.\n]|@@[ ]
    |(?:SELECT|INSERT[ ]INTO|UPDATE|DELETE[ ]FROM|CREATE[ ]TABLE|ALTER[ ]TABLE|WHERE|FROM)[ ]
    |[A-Za-z_][\w.\[\]]*+[ ][-+|]?=[ ]\S|[A-Za-z_][\w.]*+\(.*\)\r?$|</?[A-Za-z?!][^>\n]{0,500}+>
    |[^\n]*+(?:(?<=\{)|(?<=\);)|(?<=\{\r)|(?<=\);\r))|\}[;,)]*+\r?$)""",
    re.MULTILINE | re.VERBOSE,
)
_JSON = re.compile(
    r"""(?:\{\s*+(?="[^"\n]*+"\s*+:)|\[\s*+(?=[{\["]|-?[\d.]++\s*+,))
    (?:"(?:[^"\\\n]|\\.)*+"|[{}\[\],:\s]|-?\d[\d.eE+-]*+|true|false|null)++""",
    re.VERBOSE,
)
_PARAGRAPH = re.compile(r"^[^\S\n]*+\S[^\n]*+(?:\n[^\S\n]*+\S[^\n]*+)*+", re.MULTILINE)
_RECORD_LINES = re.compile(r'(?:^\{"[^\n]*\}\r?(?:\n|\Z)){8,}+', re.MULTILINE)


def paragraphs(text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
    for match in _PARAGRAPH.finditer(text[start:end]):
        yield start + match.start(), start + match.end()


def verbatim_spans(text: str) -> list[Span]:
    """Where the text has code or JSON, in order and without overlaps."""
    spans: list[Span] = []
    if any(mark in text for mark in ("```", "~~~", '"""', "'''", "/*")):
        spans = [match.span() for match in _DELIMITED.finditer(text)]
    comments = [span for span in spans if text[span[0] : span[1]].lstrip(" \t>")[0] not in "`~"]
    code: list[Span] = []
    for start, end in gaps(spans, len(text)):
        for span in paragraphs(text, start, end):
            paragraph = text[span[0] : span[1]]
            if _is_code(paragraph):
                code.append(span)
            elif ("{" in paragraph or "[" in paragraph) and not _RECORD_LINES.search(paragraph):
                spans += _json_spans(paragraph, span[0])
    if 2 * sum(end - start for start, end in code + comments) > len(text):
        return [(0, len(text))]  # a source file: what looks like prose in it is not
    return _merged(sorted(spans + code))


def gaps(spans: list[Span], length: int) -> list[Span]:
    """What lies before, between and after the spans."""
    edges = [0, *[edge for span in spans for edge in span], length]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _is_code(paragraph: str) -> bool:
    if _CODE_LINE.search(paragraph):
        return True
    return bool(_INDENTED.search(paragraph)) and not _LIST_ITEM.match(paragraph)


def _json_spans(paragraph: str, offset: int) -> Iterator[Span]:
    for match in _JSON.finditer(paragraph):
        if length := max(match[0].rfind("}"), match[0].rfind("]")) + 1:
            yield offset + match.start(), offset + match.start() + length


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in spans:
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged

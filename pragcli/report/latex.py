"""Writes a table as LaTeX that needs no packages and fits the width of a page."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pylatexenc.latexencode import unicode_to_latex

# Without further packages, pdflatex has no other letters or quotation marks.
_BEYOND_PDFLATEX = re.compile(r"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿΑ-Ωα-ω±×–—↓≤≥]")

# Widths are in em. The page is the text of the article class, which is narrower than most.
_PAGE, _PADDING, _WIDEST_NAME, _WIDEST_TEXT = 34.5, 1.2, 11.0, 21.0
_NARROW, _WIDE = 0.56, 1.03  # the most that a small letter or a digit, and any other, takes
_LONGEST_WORD = 10  # in a wrapped cell, a line may break after so many characters


class _Column(NamedTuple):
    format: str
    width: float
    cells: list[str]  # with the header first


def latex_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], texts: Collection[str]
) -> str:
    """Return as many tabulars as the columns need, each of which repeats the first column.

    The columns whose headers are in `texts` are set flush left, and wrapped if they are wide.
    """
    names, *others = (
        _column(cells, cells[0] in texts, _WIDEST_TEXT if place else _WIDEST_NAME)
        for place, cells in enumerate(zip(header, *rows, strict=True))
    )
    panels = [[names]]
    for column in others:
        if sum(each.width + _PADDING for each in (*panels[-1], column)) > _PAGE:
            panels.append([names])
        panels[-1].append(column)
    return "\\par\\medskip\n".join(map(_tabular, panels))


def _column(cells: Sequence[str], is_text: bool, widest: float) -> _Column:
    cells = [
        _BEYOND_PDFLATEX.sub(lambda found: f"U+{ord(found[0]):04X}", " ".join(cell.split()))
        for cell in cells
    ]
    if (width := max(map(_width, cells))) <= widest:
        return _Column("l" if is_text else "r", width, list(map(_escaped, cells)))
    return _Column(f"p{{{widest:g}em}}", widest, list(map(_wrapped, cells)))


def _width(text: str) -> float:
    return sum(_NARROW if re.match(r"[ -\"'-*,-;_a-ln-vx-z]", each) else _WIDE for each in text)


def _wrapped(text: str) -> str:
    pieces = (re.findall(f".{{1,{_LONGEST_WORD}}}", word) for word in text.split())
    words = (r"\linebreak[0]".join(map(_escaped, word)) for word in pieces)
    return text and r"\raggedright " + " ".join(words)


def _escaped(text: str) -> str:
    latex = unicode_to_latex(text, unknown_char_policy="replace", unknown_char_warning=False)
    for old, new in (("|", r"\textbar{}"), ("--", "-{}-"), (r"\ensuremath{\pm}", r"$\pm$")):
        latex = latex.replace(old, new)
    # A brace keeps LaTeX from reading a row's leading [ or * as an argument of the line break.
    return "{}" * latex.startswith(("[", "*")) + latex


def _tabular(columns: Sequence[_Column]) -> str:
    # \raggedright gives \\ another meaning in its own cell.
    end = r" \tabularnewline" if columns[-1].format.startswith("p") else r" \\"
    lines = zip(*(column.cells for column in columns), strict=True)
    header, *rows = (" & ".join(cells) + end for cells in lines if any(cells[1:]))
    begin = rf"\noindent\begin{{tabular}}{{{''.join(column.format for column in columns)}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *rows, r"\hline", "\\end{tabular}\n"])

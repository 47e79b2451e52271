"""A report for pasting into a forum or an issue."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tensorscope.render import phrases
from tensorscope.report import Block, Excerpt, Finding, Location, Report

# Besides Markdown's own marks: `$` starts mathematics, and `@` would notify someone.
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$#@]")
_LIST_MARK = re.compile(r"^(\d*)([-+.)=])(?=\s|$|[-=])")


def to_markdown(report: Report) -> str:
    return "\n\n".join(filter(None, _paragraphs(report))) + "\n"


def _paragraphs(report: Report) -> Iterator[str]:
    if not report.findings:
        yield _heading(report.title, report.location)
        yield _excerpt(report.excerpt)
    elif report.kind == "error":
        yield _fenced(report.title, "text")
    for finding in report.findings:
        yield from _finding(finding)
    yield from _block(phrases.tensor_table(report, nearby=False))
    for note in report.notes:
        yield f"Note: {_prose(note.text)}{_place(note.location)}"
    for block in (*report.evidence, phrases.tensor_table(report, nearby=True)):
        yield from _block(block)
    yield from map(_prose, report.omitted)


def _finding(finding: Finding) -> Iterator[str]:
    yield _heading(f"{'Warning: ' if finding.severity == 'warning' else ''}{finding.headline}", finding.location)
    yield _prose(finding.cause)
    yield _excerpt(finding.excerpt)
    for label, fix in phrases.fixes_of(finding):
        yield f"**{label}:** {_prose(fix.title)}"
        for place, lines in phrases.diffs_of(fix):
            yield _fenced("\n".join([f"@@ {place} @@", *(f"{line.sign} {line.text}" for line in lines)]), "diff")
        yield _prose(phrases.verdict_of(fix))
    for block in finding.evidence:
        yield from _block(block)


def _block(block: Block) -> Iterator[str]:
    table = phrases.as_table(block)
    if not table.rows:
        return
    width = max(len(table.columns), *(len(row.cells) for row in table.rows))
    lines = [[_prose(title, in_table=True) for title in table.columns], ["---"] * width]
    for row in table.rows:
        first, *others = [_prose(cell, in_table=True) for cell in row.cells] or [""]
        lines.append([f"{'&emsp;' * row.depth}{'▶ ' if row.marked else ''}{first}", *others])
    yield _prose(table.title)
    yield "\n".join(f"| {' | '.join(cells + [''] * (width - len(cells)))} |" for cells in lines)


def _heading(text: str, location: Location | None) -> str:
    return f"### {_prose(text)}{_place(location)}"


def _place(location: Location | None) -> str:
    return f" ({_prose(phrases.where(location))})" if location else ""


def _excerpt(excerpt: Excerpt | None) -> str:
    return _fenced(excerpt.before + excerpt.focus + excerpt.after, "python") if excerpt else ""


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _prose(text: str, in_table: bool = False) -> str:
    pieces = phrases.prose(" ".join(text.split()).replace("``", ""))
    bar = r"\|" if in_table else "|"
    written = (f"`{piece.replace('|', bar)}`" if code else _SPECIAL.sub(r"\\\g<0>", piece) for piece, code in pieces)
    return _LIST_MARK.sub(r"\1\\\2", "".join(written))

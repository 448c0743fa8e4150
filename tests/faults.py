"""What the tests of faults share: a full disk, damaged files, awkward text and workbooks."""

import io
import zipfile
from contextlib import contextmanager
from xml.sax.saxutils import escape

import pytest

_PIECES = [*"abcXYZ019 ,;|\t\"'[]{}\\/=?.-", "é", "猫", "🙂", "\n", "null", "<b>", "../", "\u2028"]
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'


@contextmanager
def disk_full_after(size):
    """No file can grow past `size` bytes."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    """Every file below a folder, but for the empty lock of a claim."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def awkward_text(rng):
    """A question with separators, quotes and other scripts, and no space at either end."""
    return f"What {''.join(rng.choices(_PIECES, k=rng.randrange(12)))}?"


def damage(content, rng):
    """`content` cut short, or with a few bytes lost, repeated or changed."""
    at, size = rng.randrange(len(content)), rng.randint(1, 8)
    head, middle, tail = content[:at], content[at : at + size], content[at + size :]
    syntax = bytes(rng.choices(b'[]{}",:0-\n', k=size))
    changed = [b"", middle * 2, rng.randbytes(size), syntax]
    return rng.choice([head, *(head + each + tail for each in changed)])


def nested(levels):
    """A record that is `levels` deep, itself included."""
    return '{"question": "Why?", "meta": ' + '{"a": ' * (levels - 1) + "1" + "}" * levels


def workbook(sheets, hidden=()):
    """An .xlsx file's bytes, from each sheet's rows of text and numbers."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    def relations(targets):
        links = "".join(
            f'<Relationship Id="r{n}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
            for n, (kind, target) in enumerate(targets, 1)
        )
        return f"<Relationships {_PACKAGE}>{links}</Relationships>"

    content, listed, targets = io.BytesIO(), "", []
    with zipfile.ZipFile(content, "w") as book:
        for n, (name, rows) in enumerate(sheets.items(), 1):
            state = "hidden" if name in hidden else "visible"
            listed += f'<sheet name="{name}" sheetId="{n}" state="{state}" r:id="r{n}"/>'
            targets.append(("worksheet", f"worksheets/{n}.xml"))
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            sheet = f"<worksheet {_MAIN}><sheetData>{data}</sheetData></worksheet>"
            book.writestr(f"xl/worksheets/{n}.xml", sheet)
        index = f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><sheets>{listed}</sheets></workbook>'
        book.writestr("xl/workbook.xml", index)
        book.writestr("xl/_rels/workbook.xml.rels", relations(targets))
        book.writestr("_rels/.rels", relations([("officeDocument", "xl/workbook.xml")]))
    return content.getvalue()

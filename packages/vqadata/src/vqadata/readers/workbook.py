"""Excel and OpenDocument workbooks, as the CSV text that their programs would save."""

import csv
import io
from pathlib import Path

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip file, and Excel's format before 2007


def sheets_as_csv(content: bytes, path: Path) -> dict[str, str]:
    """Each visible sheet, by name. A formula gives the value that was saved with it."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            for sheet in book.sheets_metadata:
                if sheet.visible == SheetVisibleEnum.Visible:
                    cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                    rows = cells.to_python(skip_empty_area=False)
                    text = io.StringIO()
                    csv.writer(text).writerows(map(_shown, row) for row in rows)
                    sheets[sheet.name] = text.getvalue()
    except CalamineError as error:
        raise ValueError(
            f"{path}: not a workbook, or a damaged one ({error}); if it is an archive, unpack it"
        ) from None
    return sheets


def _shown(cell: object) -> object:
    # Every number is a float, of which a spreadsheet keeps 15 digits.
    return f"{cell:.15G}" if isinstance(cell, float) else cell

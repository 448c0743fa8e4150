"""Excel and OpenDocument workbooks, as the CSV text that their programs would save."""

import csv
import io

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def sheets_as_csv(content: bytes) -> dict[str, str]:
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
                    csv.writer(text, lineterminator="\n").writerows(map(_shown, r) for r in rows)
                    sheets[sheet.name] = text.getvalue()
    except CalamineError as error:
        raise ValueError(f"not a workbook, or a damaged one ({error})") from None
    return sheets


def _shown(cell: object) -> object:
    # Every number is a float, of which a spreadsheet keeps 15 digits.
    return f"{cell:.15G}" if isinstance(cell, float) else cell

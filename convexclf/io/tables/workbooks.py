"""Excel and OpenDocument workbooks, parsed by calamine."""

import csv
import datetime
import io
import re
from dataclasses import replace

from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from convexclf.errors import InputError, listed
from convexclf.io.options import ReadOptions
from convexclf.io.tables.cells import tidy, whole
from convexclf.io.tables.delimited import read_delimited
from convexclf.io.tables.grid import Grid, check_size
from convexclf.io.tables.source import Source, parsing


def read_workbook(source: Source, options: ReadOptions) -> Grid:
    """One sheet. It is read as tab-separated text, so that it shares the rules for titles and headers."""
    with parsing("a workbook"):
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        except PasswordError:
            raise InputError("the workbook is protected by a password", advice="save a copy without one") from None
        contents = {title: _rows(book, title, options.decimal or ".") for title in _titles(book, options.sheet)}
    if not contents:
        raise InputError("the workbook has no visible sheet of cells", advice="name a hidden one with --sheet")
    tables = [title for title, rows in contents.items() if _is_table(rows)]
    if len(tables) > 1:
        fault = f"the sheets {listed(tables)} all hold tables"
        raise InputError(fault, advice="choose one with --sheet", mend={"sheet": tables[0]})
    title = (tables or list(contents))[0]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(contents[title])
    notes = (f"Read the sheet {title!r}.",) if len(book.sheet_names) > 1 else ()
    return read_delimited(Source(text.getvalue().encode(), None, notes, source.known), replace(options, separator="\t"))


def _titles(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    """The sheet that is asked for, or else every visible one."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    titles = [sheet.name for sheet in sheets]
    choices = {str(k): title for k, title in enumerate(titles, 1)} | {title: title for title in titles}
    if wanted not in choices:
        raise InputError(f"--sheet {wanted}: there is no such sheet; choose from {listed(titles)}")
    return [choices[wanted]]


def _rows(book: CalamineWorkbook, title: str, decimal: str) -> list[list[str]]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    check_size(sheet.total_height, sheet.total_width)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [["" if cell == "" else _text(cell, decimal) for cell in row] for row in rows]


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):  # A fourth decimal keeps 1.234 from being taken for grouped thousands.
        return re.sub(r"\.\d{3}$", r"\g<0>0", repr(whole(cell))).replace(".", decimal)
    if type(cell) is datetime.date:  # Saved models spell such a level with its time.
        return f"{cell} 00:00:00"
    return cell.value if isinstance(cell, CellError) else tidy(cell)


def _is_table(rows: list[list[str]]) -> bool:
    """Whether two rows have two cells or more."""
    return sum(sum(map(bool, row)) > 1 for row in rows) > 1

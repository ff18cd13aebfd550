"""Workbooks as openpyxl writes them."""

import datetime
import json
import re
import zipfile

import openpyxl
from openpyxl.utils.datetime import CALENDAR_MAC_1904


def save(folder, epoch=None, hidden=(), **sheets):
    """A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for line, row in enumerate(rows, 1):
            for column, content in enumerate(row, 1):
                value, number_format = content if isinstance(content, tuple) else (content, None)
                cell = sheet.cell(line, column, value)
                cell.number_format = number_format or cell.number_format
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def test_each_cell_gives_what_it_holds(riffle, tmp_path):
    cases = [
        (datetime.date(2026, 1, 31), {"S": "2026-01-31"}),
        (datetime.datetime(2026, 1, 31), {"S": "2026-01-31T00:00:00"}),
        ((datetime.datetime(2026, 1, 31, 9, 30, 0, 250_000), "dd/mm/yyyy"), {"S": "2026-01-31T09:30:00.25"}),
        ((datetime.date(2026, 1, 31), '[$-en-US]d "this" mmm\\s yyyy'), {"S": "2026-01-31"}),
        (datetime.time(9, 30), {"S": "09:30:00"}),
        (datetime.timedelta(hours=36), {"S": "PT36H"}),
        ((1100, "00000"), {"S": "01100"}),
        ((11000042, "00000\\-0000;@"), {"S": "01100-0042"}),
        ((0.155, "0%"), {"N": "0.155"}),
        (33.10318374633789, {"N": "33.10318374633789"}),
        ((6.022e23, "0.00E+00"), {"N": "602200000000000000000000"}),
        (False, {"BOOL": False}),
    ]
    rows = [["id", 2026], *([number, cell] for number, (cell, _) in enumerate(cases))]
    for epoch in [None, CALENDAR_MAC_1904]:
        _, items = riffle.load(save(tmp_path, epoch, data=rows))
        assert items == {str(number): {"2026": value} for number, (_, value) in enumerate(cases)}


def test_a_cell_that_may_not_be_what_was_meant_is_rejected_until_it_is_mended(riffle, tmp_path):
    cells = [3804086584686624768, "#N/A", "=1+1", (60, "yyyy-mm-dd"), 4111111111111110]
    rows = [["id", "v"], *([f"k{number}", cell] for number, cell in enumerate(cells)), [], ["Source: HR"]]
    rejects = tmp_path / "rejects.jsonl"
    report, items = riffle.load(save(tmp_path, data=rows), "--rejects", rejects)
    causes = ["only 15 digits", "the error #N/A", "no saved result", "day 60", "seems to be a note"]
    assert all(cause in it["reason"] for it, cause in zip(report["first_rejects"], causes, strict=True))
    assert list(items) == ["k4"] and "16 digits" in report["warnings"][0]

    lines = [json.loads(line) for line in rejects.open()]
    lines[1]["original"] = '{"id": 7, "v": 2}'
    report, items = riffle.load("-", stdin="\n".join(map(json.dumps, lines)).encode())
    assert (items, report["records"]["rejected"]) == ({"7": {"v": {"N": "2"}}}, 4)


def test_the_sheet_is_the_one_with_the_key_or_must_be_named(riffle, tmp_path):
    may = [["Staff list"], [], [None, " ID ", "v", None], [None, "a", 1], [" "], [None, "b"]]
    sheets = {"Cover": [["Read me"]], "May": may, "June": [["id"], ["c"]]}
    assert riffle.load(save(tmp_path, hidden=["June"], **sheets))[1] == {"a": {"v": {"N": "1"}}, "b": {}}

    path = save(tmp_path, **sheets)
    assert riffle.load(path)[0]["error"] == 'the sheets "May", "June" could each be loaded; name one with --sheet'
    assert riffle.load(path, "--sheet", "june")[1] == {"c": {}}
    assert riffle.load(path, "--sheet", "Juen")[0]["error"].endswith('did you mean "June"?')
    assert riffle.load(path, "--sheet", "Cover")[0]["error"].startswith('no header has a column "id"')
    assert riffle.load(path, "--sheet", "Cover", "--columns", "id")[1] == {"Read me": {}}


def test_a_zero_that_stands_for_no_result_is_rejected_unless_its_column_is_dropped(riffle, tmp_path):
    path = save(tmp_path, data=[["id", "v"], [0.00001, "=1+2"], ["b", "#DIV/0!"], ["c", 0]])
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "zeros.xlsx", "w") as zeros:
        for name in source.namelist():
            zeros.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", source.read(name)))
        assert b"</f><v>0</v>" in zeros.read("xl/worksheets/sheet1.xml")
    report, items = riffle.load(tmp_path / "zeros.xlsx")
    assert items == {"c": {"v": {"N": "0"}}} and "no saved result" in report["first_rejects"][0]["reason"]
    assert riffle.load(tmp_path / "zeros.xlsx", "--drop", "v")[1] == {"0.00001": {}, "b": {}, "c": {}}


def test_a_reject_stays_one_until_each_of_its_formulas_with_no_result_is_mended(riffle, tmp_path):
    rejects = tmp_path / "rejects.jsonl"
    riffle.load(save(tmp_path, data=[["id", "v", "plain", "w"], ["a", "=1+2", 0, "=3+4"]]), "--rejects", rejects)
    reject = json.loads(rejects.read_text())

    def load_mended(**cells):
        original = json.dumps(json.loads(reject["original"]) | cells)
        return riffle.load("-", stdin=json.dumps(reject | {"original": original}).encode())[1]

    assert load_mended(v=3) == {}
    assert load_mended(v=3, w=7) == {"a": {"v": {"N": "3"}, "plain": {"N": "0"}, "w": {"N": "7"}}}


def test_the_settings_for_headers_and_nulls_work_as_in_csv(riffle, tmp_path):
    rows = [["Id", 77], [], ["id", "v", "v"], ["Key", "Old", "New"], ["a", "NA", 2], ["b", 1, "x"]]
    path, rejects = save(tmp_path, data=rows), tmp_path / "rejects.jsonl"
    assert riffle.load(path)[0]["error"].startswith("line 1 and line 3 could each be the header")

    flags = ["--header-line", 3, "--skip-rows", 1, "--null", "NA", "--rename", "column 3=w", "--strict"]
    report, items = riffle.load(path, *flags, "--type", "w=N", "--rejects", rejects)
    assert (items, report["records"]["rejected"]) == ({"a": {"w": {"N": "2"}}}, 1)
    assert riffle.load(rejects, *flags)[1] == {"b": {"v": {"N": "1"}, "w": {"S": "x"}}}

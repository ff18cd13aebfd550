"""Expressions give what DuckDB and Python's decimal module give, and a mistake stops a load before any write."""

import contextlib
import csv
import decimal
import json
import os
import random
from decimal import Decimal

import duckdb
import pytest

SEEDS = range(int(os.environ.get("EXPRESSION_SEEDS", "3")))
COLUMNS = {"s": "VARCHAR", "t": "VARCHAR", "x": "DECIMAL(6, 2)", "y": "DECIMAL(6, 2)", "b": "BOOLEAN", "w": "VARCHAR"}

# For each type, its leaves and then its other forms. <type> stands for a smaller expression. Where a form is a pair,
# the second is how DuckDB spells it. Brackets are left out wherever SQL's precedence gives the same types.
GRAMMAR = {
    "text": (
        ["s", "t", "'a'", "'É '", "'it''s'", "'%'"],
        [
            "lower(<text>)",
            "upper(<text>)",
            "trim(<text>)",
            "substring(<text>, <place>)",
            "substring(<text>, <place>, <place> - 1)",
            "replace(<text>, <text>, <text>)",
            "<text> || <text>",
            "<text> || length(<text>) + 1",
            "coalesce(<text>, <text>)",
            "nullif(<text>, <text>)",
            "md5(<text>)",
            "sha256(<text>)",
            ("split(<text>, 'a')[1]", "nullif(split(<text>, 'a')[2], '')"),
            ("format_time(w, '%Y-%m-%d %H %j %a %b')", "strftime(w::TIMESTAMP, '%Y-%m-%d %H %j %a %b')"),
            "CASE WHEN <truth> THEN <text> WHEN <truth> THEN <text> END",
            "CASE <number> WHEN <number> THEN <text> ELSE <text> END",
        ],
    ),
    "number": (
        ["x", "y", "0", "2", "1.5", "0.05"],
        [
            "<number> + <number>",
            "<number> - <number> * 3",
            "(<number>) * x",
            "- (<number>)",
            "y % 1.5",
            "round(<number>)",
            "round(<number>, 1)",
            # DuckDB would make a float of an integer here.
            "floor(<number> + 0.0)",
            "ceil(<number> + 0.0)",
            "abs(<number>)",
            "length(<text>)",
            ("epoch(w)", "epoch(w::TIMESTAMP)::BIGINT"),
            "coalesce(<number>, <number>)",
            "CASE WHEN <truth> THEN <number> ELSE <number> END",
        ],
    ),
    "truth": (
        ["b", "x > 1", "s < 'b'", "t IS NULL"],
        [
            "<truth> AND <truth>",
            "<truth> OR <truth>",
            "NOT <truth>",
            "(<truth>) IS NOT TRUE",
            "(<truth>) IS FALSE",
            "<number> <= <number>",
            "<number> <> <number>",
            "<text> = <text>",
            "<text> >= <text>",
            "<number> IN (<number>, 1.5, <number>)",
            "<text> NOT IN (<text>, 'a')",
            "<number> BETWEEN <number> AND <number>",
            "<text> NOT BETWEEN <text> AND <text>",
            "<text> LIKE '_%a%'",
            "<text> NOT LIKE '%!%_' ESCAPE '!'",
            "<text> IS NOT NULL",
            "contains(<text>, <text>)",
            ("begins_with(<text>, <text>)", "starts_with(<text>, <text>)"),
        ],
    ),
    "place": (["1", "2", "3", "9"], ["2"]),
}


def expression(pick, kind, depth):
    """Gives Riffle's spelling and DuckDB's."""
    leaves, others = GRAMMAR[kind]
    form = pick.choice(others if depth and pick.random() < 0.85 else leaves)
    ours, theirs = form if isinstance(form, tuple) else (form, form)
    while holes := [(ours.find(f"<{it}>"), it) for it in GRAMMAR if f"<{it}>" in ours]:
        _, hole = min(holes)
        our_part, their_part = expression(pick, hole, depth - 1)
        ours, theirs = ours.replace(f"<{hole}>", our_part, 1), theirs.replace(f"<{hole}>", their_part, 1)
    return ours, theirs


def row(pick):
    def text():
        return "".join(pick.choices("aaAbé %_'😀", k=pick.randrange(1, 6)))

    def number():
        return pick.choice([Decimal(pick.randrange(-3, 4)) / 2, Decimal(pick.randrange(-99999, 99999)) / 100])

    time = f"{pick.randrange(1900, 2100)}-{pick.randrange(1, 13):02}-28 {pick.randrange(24):02}:59:30"
    values = [text(), text(), number(), number(), pick.random() < 0.5, time]
    return [None if pick.random() < 0.15 else value for value in values]


def write_csv(path, names, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["id", *names], *([number, *row] for number, row in enumerate(rows))])
    return path


def plain(value):
    ((kind, content),) = value.items()
    return Decimal(content) if kind == "N" else content


@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_agree_with_duckdb(riffle, tmp_path, seed):
    pick = random.Random(seed)
    rows = [row(pick) for _ in range(40)]
    path = write_csv(tmp_path / "a.csv", COLUMNS, rows)
    database = duckdb.connect()
    database.execute(f"CREATE TABLE r ({', '.join(map(' '.join, COLUMNS.items()))})")
    database.executemany("INSERT INTO r VALUES (?, ?, ?, ?, ?, ?)", rows)
    types = [f"--type={it}" for it in ["s=S", "t=S", "x=N", "y=N"]]
    kinds = {"text": "{}", "number": "0 + ({})", "truth": "true AND ({})"}
    cases = [(kind, *expression(pick, kind, 3)) for kind in kinds for _ in range(60)]
    cases = [(kinds[kind].format(ours), theirs) for kind, ours, theirs in cases]

    sets = [f"--set=e{number}={{={ours}}}" for number, (ours, _) in enumerate(cases)]
    report, items = riffle.load(path, *types, *sets)
    assert (report["error"], report["first_rejects"]) == (None, [])
    for number, (ours, theirs) in enumerate(cases):
        found = [items[str(place)].get(f"e{number}") for place in range(len(rows))]
        expected = [value for (value,) in database.execute(f"SELECT {theirs} FROM r ORDER BY rowid").fetchall()]
        assert [it and plain(it) for it in found] == [None if it == "" else it for it in expected], ours

    for ours, theirs in cases[-5:]:
        report, items = riffle.load(path, *types, "--where", ours)
        kept = {str(place) for (place,) in database.execute(f"SELECT rowid FROM r WHERE {theirs}").fetchall()}
        assert (set(items), report["records"]["skipped"]) == (kept, len(rows) - len(kept)), ours


ERRORS = [decimal.Inexact, decimal.Subnormal, decimal.DivisionByZero, decimal.InvalidOperation]
# DynamoDB's numbers: any step that needs more digits, or a wider range, is an error.
EXACT = decimal.Context(prec=38, Emin=-130, Emax=125, traps=ERRORS)
WIDE = decimal.Context(prec=2000, rounding=decimal.ROUND_DOWN)


def rounded(value, decimals, how=decimal.ROUND_HALF_UP):
    return EXACT.plus(value.quantize(Decimal(1).scaleb(-decimals), how, WIDE))


ARITHMETIC = {
    "a + b": lambda a, b: EXACT.add(a, b),
    "a - b": lambda a, b: EXACT.subtract(a, b),
    "a * b": lambda a, b: EXACT.multiply(a, b),
    "a / b": lambda a, b: EXACT.divide(a, b),
    "a % b": lambda a, b: EXACT.plus(WIDE.remainder(a, b)),
    "(a + b) * b / 8": lambda a, b: EXACT.divide(EXACT.multiply(EXACT.add(a, b), b), 8),
    "round(a / b, 6)": lambda a, b: rounded(WIDE.divide(a, b), 6),
    "round(a * b / 3 - a, -1)": lambda a, b: rounded(WIDE.divide(WIDE.fma(a, b, WIDE.multiply(a, -3)), 3), -1),
    "floor(a / b)": lambda a, b: rounded(WIDE.divide(a, b), 0, decimal.ROUND_FLOOR),
    "ceil(a / b)": lambda a, b: rounded(WIDE.divide(a, b), 0, decimal.ROUND_CEILING),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_arithmetic_is_exact_or_rejects_the_record(riffle, tmp_path, seed):
    pick = random.Random(seed)

    def number():
        digits = pick.choice([0, 5, 2**60, 10**38 - 1, *(pick.randrange(10**it) for it in [1, 2, 3, 19, 20, 38])])
        return Decimal(f"{pick.choice('+-')}{digits}E{pick.choice([0, 0, 0, -1, -2, -7, 3, -19, -130, 88])}")

    rows = [[number(), number()] for _ in range(150)]
    path = write_csv(tmp_path / "a.csv", "ab", rows)
    for text, compute in ARITHMETIC.items():
        expected = {}
        for place, (a, b) in enumerate(rows):
            with contextlib.suppress(decimal.DecimalException):
                expected[str(place)] = compute(a, b)
        report, items = riffle.load(path, "--set", f"result={{={text}}}")
        assert {key: plain(item["result"]) for key, item in items.items()} == expected, text
        assert report["records"]["rejected"] == len(rows) - len(expected) < len(rows) * 0.9


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        (["--set", "id={email|lower}"], "{=lower(email)}"),
        (["--set", "key={lower(email)}"], "{=lower(email)}"),
        (["--where", "emial LIKE 'a%'"], 'did you mean "email"?'),
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_field_that_is_no_column_fails_before_any_write(riffle, tmp_path, name, flags, fix):
    record = {"id": "a", "email": "A@example.com"}
    (tmp_path / name).write_text("id,email\na,A@example.com\n" if name == "a.csv" else json.dumps(record))
    report, items = riffle.load(tmp_path / name, *flags)
    assert (fix in report["error"], items) == (True, {})


def test_two_cells_are_ordered_only_once_a_type_says_how(riffle, tmp_path):
    (tmp_path / "a.csv").write_text("id,low,high\na,9,10\n")
    report, items = riffle.load(tmp_path / "a.csv", "--where", "low < high")
    assert (report["code"], items) == ("invalid_settings", {})
    assert list(riffle.load(tmp_path / "a.csv", "--where", "low < high", "--type", "low=N")[1]) == ["a"]
    assert list(riffle.load(tmp_path / "a.csv", "--where", "low < high", "--type", "low=S")[1]) == []
    (tmp_path / "a.csv").write_text("id,low (N),high\na,9,10\n")
    assert list(riffle.load(tmp_path / "a.csv", "--where", "low < high")[1]) == ["a"]


def test_a_header_may_have_a_column_that_is_named_like_an_expression(riffle, tmp_path):
    (tmp_path / "a.csv").write_text("=total,n\na,1\n")
    assert list(riffle.load(tmp_path / "a.csv", "--set", "id={=total}")[1]) == ["a"]

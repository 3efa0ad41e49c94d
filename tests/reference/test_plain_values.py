"""Formats, rounding, text and regular expressions against Python's own, on random cases."""

import json
import math
import random
import re
import struct

CASES = 3000


def source(value):
    """The value as nnl spells it. No text here has a character that the two escape differently."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(source, value))}]"
    return repr(value)


def compare(nnl, cases):
    """A case is a name, the Python function for it, and arguments. Python may refuse some."""
    calls, expected = [], []
    for name, function, *arguments in cases:
        try:
            expected.append(source(function(*arguments)))
        except (ValueError, OverflowError):
            continue
        calls.append(f"{name}({', '.join(map(source, arguments))})")
    assert len(calls) > len(cases) / 3
    printed = nnl.script("".join(f"print(repr({call}))\n" for call in calls)).splitlines()
    rows = zip(calls, printed, expected, strict=True)
    assert [(call, ours, theirs) for call, ours, theirs in rows if ours != theirs] == []


def some_float(rng):
    return rng.choice(
        [
            struct.unpack("d", rng.randbytes(8))[0],
            rng.uniform(-1, 1) * 10 ** rng.randint(-8, 18),
            rng.randint(-4000, 4000) / 8,
            rng.choice([0.0, -0.0, 1.0, 9.995, 99.5, -1e-9, math.inf, -math.inf, math.nan]),
        ]
    )


def some_int(rng):
    return rng.randint(-(2**62), 2**62) >> rng.randint(0, 62)


def some_text(rng, longest=8, letters="aab, \né😀"):
    return "".join(rng.choices(letters, k=rng.randint(0, longest)))


def some_spec(rng, types):
    parts = [["<", ">", "^", "=", "é^", "0=", "0>"], "+- ", "z", "#", "0", ["1", "8", "13"], ",_"]
    parts += [[".0", ".1", ".3", ".17"], types]
    return "".join(rng.choice(part) for part in parts if rng.random() < 0.4)


def test_floats_print_their_shortest_digits(nnl):
    rng = random.Random(1)
    values = [some_float(rng) for _ in range(CASES)] + [2.0**n for n in range(-1074, 1024)]
    compare(nnl, [("float", float, x) for x in values])


def test_format_specifications(nnl):
    rng = random.Random(2)
    kinds = [(some_float, "eEfFgG%"), (some_int, "bdoxXfe"), (some_text, "s")]
    for make, types in kinds:
        specs = [some_spec(rng, types) for _ in range(CASES)]
        if make is some_text:
            specs = [re.sub("[-+ z#,_]", "", spec) for spec in specs]
        compare(nnl, [("format", format, make(rng), spec) for spec in specs])


def test_rounding(nnl):
    rng = random.Random(3)
    cases = [("round", round, some_float(rng), rng.randint(-6, 12)) for _ in range(CASES)]
    cases += [("round", round, some_int(rng), rng.randint(-18, 1)) for _ in range(CASES)]
    compare(nnl, cases)


def test_text_methods(nnl):
    rng = random.Random(4)
    cases = []
    for _ in range(CASES // 10):
        text, part = some_text(rng), some_text(rng, 2)
        start, end = rng.randint(-9, 9), rng.randint(-9, 9)
        calls = {
            "find rfind index rindex count": [part, start, end],
            "split rsplit": [rng.choice([part, None]), rng.randint(-1, 2)],
            "strip lstrip rstrip": [rng.choice([part, None])],
            "partition rpartition startswith endswith removeprefix removesuffix": [part],
            "ljust rjust center zfill": [start],
            "replace": [part, "-", rng.randint(-1, 3)],
            "splitlines title capitalize upper isalpha islower isspace": [],
        }
        for names, arguments in calls.items():
            cases += [(name, getattr(str, name), text, *arguments) for name in names.split()]
    compare(nnl, cases)


def test_regular_expressions(nnl):
    rng = random.Random(5)
    atoms = ["a", "b*", "(a|é)", r"\w+?", r"\s?", "(b)?", "|", r"\b", "$", "[^a]", "(?=,)"]
    functions = {
        "regex_find_all": lambda text, pattern: re.findall(pattern, text),
        "regex_split": lambda text, pattern: re.split(pattern, text),
        "regex_replace": lambda text, pattern, new: re.sub(pattern, new, text),
    }
    cases = []
    for _ in range(CASES):
        name = rng.choice(list(functions))
        pattern = "".join(rng.choices(atoms, k=rng.randint(1, 3)))
        replacement = [r"<\g<0>>"] if name == "regex_replace" else []
        cases.append((name, functions[name], some_text(rng), pattern, *replacement))
    compare(nnl, cases)

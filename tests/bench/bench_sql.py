"""SQL on whisper-tiny, beside plain SQLite."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

from common import Row
from harness import BUILD, PROGRAM
from measure import in_turns, timed

MIB = 1 << 20
LARGEST = "decoder.token_embedding.weight"
EACH_TENSOR = "SELECT sum(nnl_eval(path, '{}')) FROM tensors WHERE tied_to IS NULL"


def connect(path):
    db = sqlite3.connect(path)
    db.enable_load_extension(True)
    db.load_extension(str(BUILD / "libnnl_sqlite"))
    return closing(db)


def milliseconds(runs, *works):
    return [figures["median_ms"] for figures in in_turns(runs, *map(timed, works))]


def ask_afresh(path, query):
    with connect(path) as db:
        return db.execute(query).fetchall()


def sql_lookups(inputs):
    def element():
        ask_afresh(
            inputs.whisper, f"SELECT value FROM weights WHERE path = '{LARGEST}' AND i = 9e6"
        )

    (ours,) = milliseconds(10, element)
    yield Row("SQL: one weight, on a new connection", ours, "bound", 10, "ms", at_most=1)

    def bytes_read():
        with open("/proc/self/io") as counters:
            return int(counters.readline().split()[1])

    before = bytes_read()
    ask_afresh(inputs.whisper, "SELECT * FROM tensors")
    read = (bytes_read() - before) / MIB
    yield Row("SQL: read for all of `tensors`", read, "one chunk", 1, "MiB", at_most=0.99)


def sql_scan(inputs):
    subtree = "weights WHERE under(path, 'encoder.blocks')"
    with connect(inputs.whisper) as db:
        db.execute("ATTACH ? AS other", [str(inputs.folder / "plain.db")])
        db.execute(f"CREATE TABLE other.plain AS SELECT * FROM {subtree}")

        def total(table):
            return lambda: db.execute(f"SELECT count(*), sum(value) FROM {table}").fetchone()

        assert total(subtree)() == total("plain")()
        ours, theirs = milliseconds(1, total(subtree), total("plain"))
    yield Row("SQL: scan of `weights`", ours, "SQLite table", theirs, "ms", at_most=1)


def sql_whole_tensors(inputs):
    with connect(inputs.whisper) as db:

        def blobs():
            for _ in db.execute("SELECT data FROM nnl_chunk"):
                pass

        for expression in ["sum(w)", "mean(abs(w) < 0.001)"]:
            query = EACH_TENSOR.format(expression)
            ours, theirs = milliseconds(3, lambda query=query: db.execute(query).fetchall(), blobs)
            yield Row(f"SQL: nnl_eval {expression}", ours, "SQLite blobs", theirs, "ms", at_most=2)


def sql_memory(inputs):
    ((largest,),) = ask_afresh(inputs.whisper, "SELECT max(bytes) FROM tensors")
    queries = {
        "nnl_eval": EACH_TENSOR.format("sum(w)"),
        "a scan": "SELECT sum(value) FROM weights",
    }
    for name, query in queries.items():
        command = ["/usr/bin/time", "-f", "%M", PROGRAM, "sql", inputs.whisper, query]
        peak = int(subprocess.run(command, capture_output=True, check=True).stderr) / 1024
        yield Row(
            f"SQL: memory of {name}", peak, "largest tensor", largest / MIB, "MiB", at_most=1.5
        )


def sql_growth(inputs):
    copy = inputs.folder / "edited.db"
    shutil.copy(inputs.whisper, copy)
    inputs.nnl("sql", copy, f"UPDATE weights SET value = 1 WHERE path = '{LARGEST}' AND i = 5")
    grown = (copy.stat().st_size - inputs.whisper.stat().st_size) / MIB
    copy.unlink()
    yield Row("SQL: growth for an edit of one weight", grown, "one chunk", 1, "MiB", at_most=1.1)


BENCHMARKS = [sql_lookups, sql_scan, sql_whole_tensors, sql_memory, sql_growth]

"""Calls a model on a row of numbers, through libnnl and ctypes alone.

python3 embed.py model.db 0.5 1 -2
"""

import os
import sys
from ctypes import CDLL, byref, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p

F32 = 0
SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "nnl_new": (c_void_p, []),
    "nnl_free": (None, [c_void_p]),
    "nnl_error": (c_char_p, [c_void_p]),
    "nnl_open": (c_bool, [c_void_p, c_char_p]),
    "nnl_tensor": (c_void_p, [c_void_p, c_int, c_int, c_void_p, c_void_p]),
    "nnl_call": (c_void_p, [c_void_p, c_char_p, c_void_p, c_size_t]),
    "nnl_size": (c_size_t, [c_void_p]),
    "nnl_read": (c_bool, [c_void_p, c_int, c_void_p, c_size_t]),
}


def load_library() -> CDLL:
    library = CDLL("libnnl.so.0")
    for name, (result, arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def predict(library: CDLL, model: str, row: list[float]) -> list[float]:
    nnl = library.nnl_new()
    try:
        # A failure passes down the chain of calls, so one check will do.
        library.nnl_open(nnl, os.fsencode(model))
        shape, elements = (c_int64 * 2)(1, len(row)), (c_float * len(row))(*row)
        argument = c_void_p(library.nnl_tensor(nnl, F32, 2, shape, elements))
        output = library.nnl_call(nnl, b"", byref(argument), 1)
        scores = (c_float * library.nnl_size(output))()
        if not library.nnl_read(output, F32, scores, len(scores)):
            raise RuntimeError(library.nnl_error(nnl).decode().rstrip())
        return list(scores)
    finally:
        library.nnl_free(nnl)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: embed.py MODEL NUMBER...")
    try:
        print(*predict(load_library(), sys.argv[1], [float(word) for word in sys.argv[2:]]))
    except (RuntimeError, ValueError) as error:
        sys.exit(str(error))

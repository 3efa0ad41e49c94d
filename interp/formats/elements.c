// elements.c: streams a tensor's elements into a file.
#include "interp/formats/elements.h"

#include <stdlib.h>

bool write_elements(Output *out, Origin *tensor, Error *err) {
    enum { PIECE = 4 << 20 };
    size_t size = origin_bytes(tensor);
    if (size == 0) return true;
    char *piece = malloc(size < PIECE ? size : PIECE);
    bool ok = piece || fail_memory(err);
    for (size_t done = 0; ok && done < size; done += PIECE) {
        size_t count = size - done < PIECE ? size - done : PIECE;
        ok = tensor->read(tensor, done, count, piece, err) && output_write(out, piece, count, err);
    }
    free(piece);
    return ok;
}

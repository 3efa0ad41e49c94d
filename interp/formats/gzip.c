// gzip.c: zlib unpacks each member of a gzip file in turn.
#include "interp/formats/gzip.h"

#include <zlib.h>

#include "interp/formats/kind.h"

enum { BUFFER_SIZE = 1 << 16, GZIP_ONLY = 16 };

typedef struct {
    z_stream stream;
    Bytef in[BUFFER_SIZE], out[BUFFER_SIZE];
} Inflater;

static bool inflate_all(Inflater *inflater, Input *packed, Input *unpacked, Error *err) {
    z_stream *stream = &inflater->stream;
    Bytef *in = inflater->in, *out = inflater->out;
    for (uint64_t at = 0;;) {
        if (stream->avail_in == 0) {
            stream->next_in = in;
            stream->avail_in = packed->size - at < BUFFER_SIZE ? packed->size - at : BUFFER_SIZE;
            if (!input_read(packed, at, stream->avail_in, in, err)) return false;
            at += stream->avail_in;
        }
        stream->next_out = out;
        stream->avail_out = BUFFER_SIZE;
        int status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR) return fail(err, "%s is cut short", packed->name);
        if (status == Z_MEM_ERROR) return fail_memory(err);
        if (status != Z_OK && status != Z_STREAM_END)
            return fail(err, "%s is damaged: %s", packed->name, stream->msg ? stream->msg : "");
        if (!input_append(unpacked, out, BUFFER_SIZE - stream->avail_out, err) ||
            !input_check_growth(packed, unpacked->size, err))
            return false;
        if (status == Z_STREAM_END && stream->avail_in == 0 && at == packed->size) return true;
        if (status == Z_STREAM_END) inflateReset(stream);
    }
}

static Input *unpack(Input *packed, Error *err) {
    Inflater inflater = {0};
    Input *unpacked = input_temporary(packed->name, err);
    bool ok = unpacked &&
              (inflateInit2(&inflater.stream, GZIP_ONLY + MAX_WBITS) == Z_OK || fail_memory(err)) &&
              inflate_all(&inflater, packed, unpacked, err);
    inflateEnd(&inflater.stream);
    if (ok) return unpacked;
    input_release(unpacked);
    return NULL;
}

Input *input_open_unpacked(const char *path, Error *err) {
    FileKind kind = FILE_UNKNOWN;
    Input *input = input_open(path, err);
    bool ok = input && input_kind(input, &kind, err);
    if (ok && kind != FILE_GZIP) return input;
    Input *unpacked = ok ? unpack(input, err) : NULL;
    input_release(input);
    return unpacked;
}

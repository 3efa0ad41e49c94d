// onnxruntime_once.c: runs an ONNX file once through ONNX Runtime's C API, as a peer of `nnl call`.
//
// usage: onnxruntime_once LIBRARY THREADS MODEL INPUT_NAME OUTPUT_NAME INPUT OUTPUT SIZE...
//
// INPUT and OUTPUT are files of bare floats, and the SIZEs are the input's shape. The library is
// the one in the Python package, which has no header. None is needed: the API is a table of
// functions that grows only at its end, so each has its place for good.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ERROR_MESSAGE = 2,
    CREATE_ENVIRONMENT = 3,
    CREATE_SESSION = 7,
    RUN = 9,
    CREATE_OPTIONS = 10,
    SET_OPTIMIZATION = 23,
    SET_THREADS = 24,
    CREATE_TENSOR = 49,
    TENSOR_DATA = 51,
    ELEMENT_COUNT = 64,
    TENSOR_SHAPE = 65,
    CREATE_MEMORY_INFO = 69,
};

enum { API_VERSION = 16, LOG_ERRORS = 3, OPTIMIZE_ALL = 99, ARENA = 1, FLOAT = 1, MAX_RANK = 8 };

typedef void (*Function)(void);
typedef const Function *(*GetApi)(uint32_t version);

static const Function *api;

static _Noreturn void stop(const char *message) {
    (void)fprintf(stderr, "onnxruntime_once: %s\n", message);
    exit(1);
}

static void check(void *status) {
    if (status) stop(((const char *(*)(void *))api[ERROR_MESSAGE])(status));
}

// The function at a place in the table, which takes these types and returns a status.
#define API(place, ...) ((void *(*)(__VA_ARGS__))api[place])

static void load_api(const char *path) {
    void *library = dlopen(path, RTLD_LAZY);
    void *base = library ? dlsym(library, "OrtGetApiBase") : NULL;
    if (!base) stop(dlerror());
    api = ((const GetApi *(*)(void))base)()[0](API_VERSION);
    if (!api) stop("the library is too old");
}

static void *open_session(const char *model, int threads) {
    void *environment, *options, *session;
    check(API(CREATE_ENVIRONMENT, int, const char *, void **)(LOG_ERRORS, "once", &environment));
    check(API(CREATE_OPTIONS, void **)(&options));
    check(API(SET_OPTIMIZATION, void *, int)(options, OPTIMIZE_ALL));
    check(API(SET_THREADS, void *, int)(options, threads));
    check(API(CREATE_SESSION, void *, const char *, void *, void **)(environment, model, options,
                                                                     &session));
    return session;
}

static void *read_tensor(const char *path, char **sizes, size_t rank) {
    int64_t shape[MAX_RANK];
    size_t bytes = sizeof(float);
    for (size_t i = 0; i < rank; i++) {
        shape[i] = strtoll(sizes[i], NULL, 10);
        bytes *= (size_t)shape[i];
    }
    void *data = malloc(bytes), *memory, *tensor;
    FILE *file = fopen(path, "rb");
    if (!data || !file || fread(data, 1, bytes, file) != bytes || fclose(file) != 0)
        stop("cannot read the input");
    check(API(CREATE_MEMORY_INFO, int, int, void **)(ARENA, 0, &memory));
    check(API(CREATE_TENSOR, void *, void *, size_t, int64_t *, size_t, int,
              void **)(memory, data, bytes, shape, rank, FLOAT, &tensor));
    return tensor;
}

static void write_tensor(const char *path, void *tensor) {
    void *shape, *data;
    size_t count;
    check(API(TENSOR_SHAPE, void *, void **)(tensor, &shape));
    check(API(ELEMENT_COUNT, void *, size_t *)(shape, &count));
    check(API(TENSOR_DATA, void *, void **)(tensor, &data));
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, sizeof(float), count, file) != count || fclose(file) != 0)
        stop("cannot write the output");
}

int main(int argc, char **argv) {
    enum { LIBRARY = 1, THREADS, MODEL, INPUT_NAME, OUTPUT_NAME, INPUT, OUTPUT, SIZES };
    if (argc < SIZES || argc > SIZES + MAX_RANK) stop("the arguments are described in the source");
    load_api(argv[LIBRARY]);
    void *session = open_session(argv[MODEL], (int)strtol(argv[THREADS], NULL, 10));
    void *input = read_tensor(argv[INPUT], argv + SIZES, (size_t)(argc - SIZES)), *output = NULL;
    check(API(RUN, void *, void *, char **, void **, size_t, char **, size_t, void **)(
        session, NULL, &argv[INPUT_NAME], &input, 1, &argv[OUTPUT_NAME], 1, &output));
    write_tensor(argv[OUTPUT], output);
    return 0;
}

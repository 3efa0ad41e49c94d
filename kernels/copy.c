// copy.c: strided copies.
//
// The axes are put in the order of the destination and merged where they can be. The last two are
// then cut into tiles: long runs if both sides agree on the fastest axis, and squares if the copy
// transposes, so that both sides use all of each cache line.
#include "kernels/copy.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/leaves.h"
#include "kernels/sizes.h"

enum { TILE_ELEMENTS = 4096, SQUARE_SIDE = 64 };

typedef struct {
    size_t length;
    ptrdiff_t to, from; // strides in elements
} Axis;

typedef struct {
    const Kernels *kernels;
    const Copy *copy;
    Axis axes[COPY_MAX_RANK]; // the fastest first
    int rank;                 // at least 2
    size_t tile[2], tiles[2]; // along the first two axes: a tile's length, and how many there are
} Tiling;

static void sort_axes(Tiling *tiling) {
    const Copy *copy = tiling->copy;
    for (int i = 0; i < copy->rank; i++) {
        Axis axis = {copy->shape[i], copy->to_strides[i], copy->from_strides[i]};
        if (axis.length == 1) continue;
        int at = tiling->rank++;
        for (; at > 0 && labs(tiling->axes[at - 1].to) > labs(axis.to); at--)
            tiling->axes[at] = tiling->axes[at - 1];
        tiling->axes[at] = axis;
    }
}

static void merge_axes(Tiling *tiling) {
    int kept = 0;
    for (int i = 0; i < tiling->rank; i++) {
        Axis axis = tiling->axes[i], *last = &tiling->axes[kept ? kept - 1 : 0];
        if (kept && axis.to == strided(last->length, last->to) &&
            axis.from == strided(last->length, last->from))
            last->length *= axis.length;
        else
            tiling->axes[kept++] = axis;
    }
    while (kept < 2) tiling->axes[kept++] = (Axis){1, 0, 0};
    tiling->rank = kept;
}

static void choose_tile(Tiling *tiling) {
    Axis *axes = tiling->axes;
    size_t longest = TILE_ELEMENTS;
    for (int i = 1; i < tiling->rank && labs(axes[0].from) > 1; i++) {
        if (labs(axes[i].from) != 1) continue;
        Axis source_fastest = axes[i];
        axes[i] = axes[1];
        axes[1] = source_fastest;
        longest = larger(SQUARE_SIDE, TILE_ELEMENTS / axes[1].length);
        break;
    }
    tiling->tile[0] = smaller(axes[0].length, longest);
    tiling->tile[1] = TILE_ELEMENTS / tiling->tile[0];
    for (int i = 0; i < 2; i++) tiling->tiles[i] = divide_up(axes[i].length, tiling->tile[i]);
}

// Inlined, so that a constant size makes each memcpy a single move.
static inline __attribute__((always_inline)) void copy_elements(size_t size, Axis axis, char *to,
                                                                const char *from) {
    for (size_t i = 0; i < axis.length; i++)
        memcpy(to + strided(i * size, axis.to), from + strided(i * size, axis.from), size);
}

static void copy_run(size_t size, Axis axis, char *to, const char *from) {
    if (axis.to == 1 && axis.from == 1) {
        memcpy(to, from, axis.length * size);
        return;
    }
    switch (size) {
    case 1: copy_elements(1, axis, to, from); break;
    case 2: copy_elements(2, axis, to, from); break;
    case 4: copy_elements(4, axis, to, from); break;
    case 8: copy_elements(8, axis, to, from); break;
    default: copy_elements(size, axis, to, from);
    }
}

static void copy_tile(const Tiling *tiling, Axis columns, Axis rows, char *to, const char *from) {
    size_t size = tiling->copy->element_size;
    bool aligned = ((uintptr_t)to | (uintptr_t)from) % sizeof(float) == 0;
    if (size == sizeof(float) && aligned && columns.to == 1) {
        Matrix matrix = {.data = (const float *)from, .row = rows.from, .column = columns.from};
        tiling->kernels->matmul->gather(rows.length, columns.length, (float *)to, rows.to, &matrix);
        return;
    }
    for (size_t i = 0; i < rows.length; i++)
        copy_run(size, columns, to + strided(i * size, rows.to),
                 from + strided(i * size, rows.from));
}

static void copy_tiles(void *context, size_t begin, size_t end, int thread) {
    const Tiling *tiling = context;
    size_t size = tiling->copy->element_size;
    (void)thread;
    for (size_t item = begin; item < end; item++) {
        char *to = tiling->copy->to;
        const char *from = tiling->copy->from;
        Axis tile[2] = {tiling->axes[0], tiling->axes[1]};
        size_t rest = item;
        for (int i = 0; i < tiling->rank; i++) {
            const Axis *axis = &tiling->axes[i];
            size_t count = i < 2 ? tiling->tiles[i] : axis->length, index = rest % count;
            rest /= count;
            if (i < 2) {
                index *= tiling->tile[i];
                tile[i].length = smaller(tiling->tile[i], axis->length - index);
            }
            to += strided(index * size, axis->to);
            from += strided(index * size, axis->from);
        }
        copy_tile(tiling, tile[0], tile[1], to, from);
    }
}

void cpu_copy(const Cpu *cpu, const Copy *copy) {
    for (int i = 0; i < copy->rank; i++)
        if (copy->shape[i] == 0) return;
    Tiling tiling = {.kernels = cpu->kernels, .copy = copy};
    sort_axes(&tiling);
    merge_axes(&tiling);
    choose_tile(&tiling);
    size_t count = tiling.tiles[0] * tiling.tiles[1];
    for (int i = 2; i < tiling.rank; i++) count *= tiling.axes[i].length;
    size_t cost = tiling.tile[0] * smaller(tiling.tile[1], tiling.axes[1].length);
    pool_for(cpu->pool, count, cost, copy_tiles, &tiling);
}

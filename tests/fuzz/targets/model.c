// model.c: the model file. An input is SQL, a statement to a line, that spoils a good file; there
// `damage(offset, byte)` changes the file beneath SQLite. Then the file is put to every use.
#include <string.h>

#include "interp/model/save.h"
#include "interp/sql/connection.h"
#include "interp/store/history.h"
#include "interp/store/verify.h"
#include "tests/fuzz/target.h"

#define FILE_NAME "input.db"

static const char script[] =
    "module Net(width: int = 2, scale: float = 0.5, sizes: list = [1], name: str = \"a\") {\n"
    "  a = Linear(width, width)\n"
    "  b = Linear(width, width, bias = false)\n"
    "  b.weight = a.weight\n"
    "  buffer seen: i64[32] = 0\n"
    "  asset labels = [name, \"b\"]\n"
    "  fn forward(x: [n, width]) { return self.b(self.a(x)) * scale }\n"
    "}\n"
    "model = Net()\n"
    "fn main() {\n"
    "  state = resume({\"turn\": 0, \"mean\": ones([32])})\n"
    "  log_metric(\"loss\", 0.5, step = 1)\n"
    "  checkpoint(\"turn\", 1, state)\n"
    "}\n";

static struct {
    unsigned char *bytes;
    sqlite3_int64 size;
    Arena arena;
    ARRAY(const char *) columns; // as "table SET column"
} good;

static bool call_main(Model *model) {
    Value result = value_none();
    bool ok = vm_call(model->vm, vm_find(model->vm, "main"), NULL, 0, &result);
    value_release(result);
    return ok;
}

static int note_column(void *context, int count, char **cells, char **names) {
    (void)context, (void)count, (void)names;
    const char *column = arena_string(&good.arena, cells[0]);
    return !column || !array_push(&good.columns, column);
}

// Small pages and no triggers make it quick to copy and to open.
static void make_good_file(void) {
    Error err;
    Model *model = confined_model(MODE_RUN, &err);
    require(model && model_load_text(model, "net.nnl", script) && model_save(model, FILE_NAME, ""));
    model_free(model);
    require((model = confined_model(MODE_RUN, &err)) && model_load(model, FILE_NAME) &&
            call_main(model));
    model_free(model);
    sqlite3 *db = NULL;
    require(sqlite3_open(FILE_NAME, &db) == SQLITE_OK);
    require(sqlite3_exec(db,
                         "UPDATE hyperparams SET value = 2 WHERE name = 'scale';"
                         "PRAGMA writable_schema = ON;"
                         "DELETE FROM sqlite_master WHERE type = 'trigger';"
                         "PRAGMA writable_schema = RESET; PRAGMA page_size = 512; VACUUM;"
                         "SELECT t.name || ' SET ' || c.name "
                         "FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
                         note_column, NULL, NULL) == SQLITE_OK);
    require((good.bytes = sqlite3_serialize(db, "main", &good.size, 0)));
    sqlite3_close(db);
}

// ---- Spoiling it

typedef struct {
    size_t count;
    uint32_t offsets[16];
    uint8_t bytes[16];
} Damage;

static void note_damage(sqlite3_context *context, int count, sqlite3_value **values) {
    Damage *damage = sqlite3_user_data(context);
    if (count != 2 || damage->count == COUNT_OF(damage->bytes)) return;
    damage->offsets[damage->count] = (uint32_t)sqlite3_value_int(values[0]);
    damage->bytes[damage->count++] = (uint8_t)sqlite3_value_int(values[1]);
}

// `turn(n)` is true for the nth row that it is asked about, which picks a row of any table.
static void take_turn(sqlite3_context *context, int count, sqlite3_value **values) {
    int *asked = sqlite3_user_data(context);
    sqlite3_result_int(context, count > 0 && (*asked)++ == sqlite3_value_int(values[0]));
}

static void put_spoilt_file(const char *sql) {
    sqlite3 *db = NULL;
    Damage damage = {0};
    int asked = 0;
    sqlite3_int64 size = good.size;
    unsigned char *bytes = sqlite3_malloc64((sqlite3_uint64)size);
    require(bytes && sqlite3_open(":memory:", &db) == SQLITE_OK);
    sqlite3_deserialize(db, "main", memcpy(bytes, good.bytes, (size_t)size), size, size,
                        SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_create_function(db, "damage", -1, SQLITE_UTF8, &damage, note_damage, NULL, NULL);
    sqlite3_create_function(db, "turn", -1, SQLITE_UTF8, &asked, take_turn, NULL, NULL);
    for (sqlite3_stmt *statement = NULL; *sql; sql += strcspn(sql, "\n"), sql += *sql != 0) {
        asked = 0;
        sqlite3_prepare_v2(db, sql, (int)strcspn(sql, "\n"), &statement, NULL);
        sqlite3_step(statement);
        sqlite3_finalize(statement);
    }
    require((bytes = sqlite3_serialize(db, "main", &size, SQLITE_SERIALIZE_NOCOPY)));
    for (size_t i = 0; i < damage.count; i++) bytes[damage.offsets[i] % size] = damage.bytes[i];
    put_file(FILE_NAME, bytes, (size_t)size);
    sqlite3_close(db);
}

static void add_statement(Dice *dice, Text *out) {
    // clang-format off
    static const char *const values[] = {
        "NULL", "''", "x''", "x'00ff'", "0.5", "1e999", "'a'", "'b'", "'a.weight'", "'b.weight'",
        "'a.bias'", "'seen'", "'labels'", "'a..b'", "'[]'", "'[0]'", "'[2,2]'", "'[4]'", "'[1,32]'",
        "'[281474976710656]'", "'[2,'", "'{}'", "'{\"turn\":[]}'", "'f32'", "'f16'", "'i64'",
        "'u8'", "'bool'", "'q8'", "'q4'", "'param'", "'buffer'", "'int'", "'float'", "'str'",
        "'list'", "'map'", "'none'", "'dtype'", "'path'", "'json'", "'tensor'", "'text'",
        "'tokenizer'", "'models.bert'", "'../x.nnl'", "'width'", "'nan'", "CAST(x'ff' AS TEXT)",
        "char(0)", "hex(zeroblob(600))"};
    // clang-format on
    const char *column = good.columns.items[roll(dice, good.columns.count)];
    int table = (int)strcspn(column, " ");
    size_t choice = roll(dice, 16);
    if (choice < 2) {
        text_format(out, "SELECT damage(%zu, %d)\n", roll(dice, (size_t)good.size),
                    (uint8_t)edgy_integer(dice));
        return;
    }
    if (choice == 2)
        text_format(out, "DELETE FROM %.*s", table, column);
    else if (choice < 8)
        text_format(out, "UPDATE OR REPLACE %s = %jd", column, (intmax_t)edgy_integer(dice));
    else
        text_format(out, "UPDATE OR REPLACE %s = %s", column, PICK(dice, values));
    if (roll(dice, 6)) text_format(out, " WHERE turn(%zu)", roll(dice, 1 + roll(dice, 10)));
    text_add(out, "\n");
}

static void mutate(Dice *dice, const Text *old, Text *out) {
    for (const char *line = text_string(old); *line; line += *line != 0) {
        int length = (int)strcspn(line, "\n");
        if (roll(dice, 3)) text_format(out, "%.*s\n", length, line);
        line += length;
    }
    add_statement(dice, out);
}

// ---- Using it

static bool use_as_model(Error *err) {
    Model *model = confined_model(MODE_RUN, err);
    bool ok = model && model_load(model, FILE_NAME) && show_tree(model) && run_forward(model) &&
              call_main(model);
    model_free(model);
    return ok;
}

static bool use_as_history(Error *err) {
    Store *store = store_open(FILE_NAME, err);
    Verdict verdict = {0};
    History history = {0};
    Metrics metrics = {0};
    int64_t added = 0;
    bool ok = store && store_verify(store, &verdict, err) && store_history(store, &history, err) &&
              store_metrics(store, &history.arena, &metrics, err) &&
              store_restore(store, 1, &added, err) &&
              store_drop(store, (int64_t[]){1, 2}, 2, err) && store_shrink(store, err);
    array_free(&metrics);
    history_free(&history);
    text_free(&verdict.problems);
    store_close(store);
    return ok;
}

static bool skip_row(void *context, sqlite3_stmt *statement) {
    (void)context, (void)statement;
    return true;
}

static bool use_in_sql(Error *err) {
    static const char sql[] = "SELECT * FROM weights LIMIT 64;"
                              "UPDATE weights SET value = 1 WHERE path = 'b.weight' AND i = 1;"
                              "SELECT * FROM tensors";
    Model *model = confined_model(MODE_RUN, err);
    if (!model) return false;
    Connection connection;
    bool ok = connection_open_file(&connection, FILE_NAME, &model->options, err) &&
              connection_run(&connection, sql, NULL, 0, &(RowSink){.row = skip_row});
    connection_close(&connection);
    model_free(model);
    return ok;
}

static bool run(const char *sql, size_t size, Error *err) {
    (void)size;
    put_spoilt_file(sql);
    bool ok = use_as_model(err);
    ok = use_in_sql(err) && ok;
    return use_as_history(err) && ok;
}

const Target model_target = {"model", run, mutate, .keeps_form = true, .prepare = make_good_file};

// schema.c: format 1 of the model file. docs/file-format.md explains it.
//
// A checkpoint is a tree, which says what the model is and is shared by checkpoints that agree on
// it, and one content for each of the tree's tensors. A content is a list of chunks. Users see all
// this through views, so the SQL keeps to what old versions of SQLite can parse.
#include "interp/store/schema.h"

#include <string.h>

#include "interp/store/store.h"

// clang-format off
static const char data_tables[] =
    "CREATE TABLE nnl_chunk(\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  hash BLOB NOT NULL UNIQUE,\n"
    "  data BLOB NOT NULL\n"
    ");\n"
    "CREATE TABLE nnl_content(\n"
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  hash TEXT NOT NULL,\n"
    "  encoding TEXT NOT NULL,\n"
    "  shape TEXT NOT NULL,\n"
    "  chunk_bytes INTEGER NOT NULL,\n"
    "  bytes INTEGER NOT NULL,\n"
    "  size INTEGER NOT NULL,\n"
    "  min REAL, max REAL, mean REAL, std REAL, l2 REAL,\n"
    "  zeros INTEGER NOT NULL, nans INTEGER NOT NULL, infs INTEGER NOT NULL,\n"
    "  UNIQUE(hash, encoding, shape, chunk_bytes)\n"
    ");\n"
    "CREATE TABLE nnl_piece(\n"
    "  content INTEGER NOT NULL REFERENCES nnl_content,\n"
    "  seq INTEGER NOT NULL,\n"
    "  chunk BLOB NOT NULL REFERENCES nnl_chunk(hash),\n"
    "  PRIMARY KEY(content, seq)\n"
    ") WITHOUT ROWID;\n";

static const char tree_tables[] =
    "CREATE TABLE nnl_tree(\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  fingerprint BLOB NOT NULL\n"
    ");\n"
    "CREATE TABLE nnl_source(\n"
    "  tree INTEGER NOT NULL REFERENCES nnl_tree,\n"
    "  position INTEGER NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  entry INTEGER NOT NULL,\n"
    "  content INTEGER NOT NULL REFERENCES nnl_content,\n"
    "  PRIMARY KEY(tree, position)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE nnl_asset(\n"
    "  tree INTEGER NOT NULL REFERENCES nnl_tree,\n"
    "  position INTEGER NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  kind TEXT NOT NULL,\n"
    "  content INTEGER NOT NULL REFERENCES nnl_content,\n"
    "  PRIMARY KEY(tree, position)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE nnl_module(\n"
    "  tree INTEGER NOT NULL REFERENCES nnl_tree,\n"
    "  position INTEGER NOT NULL,\n"
    "  path TEXT NOT NULL,\n"
    "  parent TEXT,\n"
    "  kind TEXT NOT NULL,\n"
    "  n_params INTEGER NOT NULL,\n"
    "  PRIMARY KEY(tree, position),\n"
    "  UNIQUE(tree, path)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE nnl_hyperparam(\n"
    "  tree INTEGER NOT NULL REFERENCES nnl_tree,\n"
    "  position INTEGER NOT NULL,\n"
    "  path TEXT NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  type TEXT NOT NULL,\n"
    "  value,\n"
    "  PRIMARY KEY(tree, position),\n"
    "  UNIQUE(tree, path, name)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE nnl_tensor(\n"
    "  tree INTEGER NOT NULL REFERENCES nnl_tree,\n"
    "  position INTEGER NOT NULL,\n"
    "  path TEXT NOT NULL,\n"
    "  module TEXT NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  role TEXT NOT NULL,\n"
    "  frozen INTEGER NOT NULL,\n"
    "  tied_to TEXT,\n"
    "  dtype TEXT NOT NULL,\n"
    "  PRIMARY KEY(tree, position),\n"
    "  UNIQUE(tree, path)\n"
    ") WITHOUT ROWID;\n";

static const char history_tables[] =
    "CREATE TABLE nnl_checkpoint(\n"
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "  parent INTEGER,\n"
    "  label TEXT,\n"
    "  step INTEGER,\n"
    "  created TEXT NOT NULL,\n"
    "  tree INTEGER NOT NULL REFERENCES nnl_tree\n"
    ");\n"
    "CREATE TABLE nnl_weight(\n"
    "  checkpoint INTEGER NOT NULL REFERENCES nnl_checkpoint,\n"
    "  position INTEGER NOT NULL,\n"
    "  content INTEGER NOT NULL REFERENCES nnl_content,\n"
    "  PRIMARY KEY(checkpoint, position)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE nnl_pin(\n"
    "  checkpoint INTEGER NOT NULL REFERENCES nnl_checkpoint,\n"
    "  path TEXT NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  pinned INTEGER NOT NULL,\n"
    "  type TEXT NOT NULL,\n"
    "  value,\n"
    "  edit INTEGER NOT NULL,\n"
    "  PRIMARY KEY(checkpoint, path, name)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE nnl_state(\n"
    "  checkpoint INTEGER NOT NULL REFERENCES nnl_checkpoint,\n"
    "  scope TEXT NOT NULL,\n"
    "  position INTEGER NOT NULL,\n"
    "  path TEXT NOT NULL,\n"
    "  type TEXT NOT NULL,\n"
    "  value,\n"
    "  content INTEGER REFERENCES nnl_content,\n"
    "  PRIMARY KEY(checkpoint, scope, position)\n"
    ") WITHOUT ROWID;\n"
    "CREATE TABLE nnl_metric(\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  checkpoint INTEGER,\n"
    "  step INTEGER,\n"
    "  epoch INTEGER,\n"
    "  name TEXT NOT NULL,\n"
    "  value REAL\n"
    ");\n"
    "CREATE INDEX nnl_metric_pending ON nnl_metric(checkpoint) WHERE checkpoint IS NULL;\n"
    "CREATE TABLE nnl_meta(\n"
    "  name TEXT PRIMARY KEY,\n"
    "  value\n"
    ") WITHOUT ROWID;\n"
    "INSERT INTO nnl_meta VALUES('edits', 0);\n";

#define NEWEST "(SELECT max(id) FROM nnl_checkpoint)"
#define NEWEST_TREE "(SELECT tree FROM nnl_checkpoint ORDER BY id DESC LIMIT 1)"
#define TENSOR_COLUMNS                                                                             \
    "t.path AS path, t.module AS module, t.name AS name, t.role AS role, t.frozen AS frozen,\n"    \
    "    t.tied_to AS tied_to, t.dtype AS dtype, encoding, shape, size, min, max, mean, std, l2,\n" \
    "    zeros, nans, infs, hash, bytes, t.position AS position\n"

// A CROSS JOIN fixes the order of the loops, so that rows come in tree order with no sort, and a
// filter on a path is applied before any chunk is read.
static const char views[] =
    "CREATE VIEW modules AS\n"
    "  SELECT path, parent, position, kind, n_params FROM nnl_module\n"
    "  WHERE tree = " NEWEST_TREE "\n"
    "  ORDER BY position;\n"
    "CREATE VIEW hyperparams AS\n"
    "  SELECT h.path AS path, h.name AS name, coalesce(p.type, h.type) AS type,\n"
    "    CASE WHEN p.pinned THEN p.value ELSE h.value END AS value, coalesce(p.pinned, 0) AS pinned\n"
    "  FROM nnl_hyperparam h\n"
    "  LEFT JOIN nnl_pin p ON p.checkpoint = " NEWEST "\n"
    "    AND p.path = h.path AND p.name = h.name AND p.pinned\n"
    "  WHERE h.tree = " NEWEST_TREE "\n"
    "  ORDER BY h.position;\n"
    "CREATE VIEW tensors AS\n"
    "  SELECT " TENSOR_COLUMNS
    "  FROM nnl_tensor t\n"
    "  CROSS JOIN nnl_weight w ON w.checkpoint = " NEWEST "\n"
    "    AND w.position = t.position\n"
    "  CROSS JOIN nnl_content c ON c.id = w.content\n"
    "  WHERE t.tree = " NEWEST_TREE "\n"
    "  ORDER BY t.position;\n"
    "CREATE VIEW tensor_chunks AS\n"
    "  SELECT t.path AS path, p.seq AS seq, k.data AS data\n"
    "  FROM nnl_tensor t\n"
    "  CROSS JOIN nnl_weight w ON w.checkpoint = " NEWEST "\n"
    "    AND w.position = t.position\n"
    "  CROSS JOIN nnl_piece p ON p.content = w.content\n"
    "  CROSS JOIN nnl_chunk k ON k.hash = p.chunk\n"
    "  WHERE t.tree = " NEWEST_TREE "\n"
    "  ORDER BY t.position, p.seq;\n"
    "CREATE VIEW checkpoints AS\n"
    "  SELECT id, parent, label, step, created FROM nnl_checkpoint ORDER BY id;\n"
    "CREATE VIEW tensor_history AS\n"
    "  SELECT h.id AS checkpoint,\n"
    "    " TENSOR_COLUMNS
    "  FROM nnl_checkpoint h\n"
    "  CROSS JOIN nnl_tensor t ON t.tree = h.tree\n"
    "  CROSS JOIN nnl_weight w ON w.checkpoint = h.id AND w.position = t.position\n"
    "  CROSS JOIN nnl_content c ON c.id = w.content\n"
    "  ORDER BY h.id, t.position;\n"
    "CREATE VIEW metrics AS\n"
    "  SELECT checkpoint, step, epoch, name, value FROM nnl_metric ORDER BY id;\n"
    "CREATE VIEW sources AS\n"
    "  SELECT name, coalesce((SELECT CAST(data AS TEXT) FROM nnl_piece p\n"
    "    JOIN nnl_chunk k ON k.hash = p.chunk WHERE p.content = s.content), '') AS text, entry\n"
    "  FROM nnl_source s\n"
    "  WHERE tree = " NEWEST_TREE "\n"
    "  ORDER BY position;\n"
    "CREATE VIEW assets AS\n"
    "  SELECT name, coalesce((SELECT data FROM nnl_piece p\n"
    "    JOIN nnl_chunk k ON k.hash = p.chunk WHERE p.content = a.content), x'') AS data, kind\n"
    "  FROM nnl_asset a\n"
    "  WHERE tree = " NEWEST_TREE "\n"
    "  ORDER BY position;\n";

#define COUNT_EDIT "  UPDATE nnl_meta SET value = value + 1 WHERE name = 'edits';\n"
#define THIS_EDIT "(SELECT value FROM nnl_meta WHERE name = 'edits')"

// An UPDATE that sets both `value` and `pinned` fires two triggers, in no promised order, so their
// conditions let only one of them write. A value keeps the source's type where it fits that type.
static const char pin_triggers[] =
    "CREATE TRIGGER hyperparams_value INSTEAD OF UPDATE OF value ON hyperparams\n"
    "WHEN NEW.pinned OR NOT OLD.pinned BEGIN\n"
    "  SELECT RAISE(ABORT, 'a hyperparameter is NULL, a number or text, never a blob')\n"
    "  WHERE typeof(NEW.value) = 'blob';\n"
    COUNT_EDIT
    "  INSERT OR REPLACE INTO nnl_pin\n"
    "  SELECT " NEWEST ", path, name, 1,\n"
    "    CASE\n"
    "      WHEN NEW.value IS NULL THEN 'none'\n"
    "      WHEN typeof(NEW.value) = 'real' THEN 'float'\n"
    "      WHEN type = 'float' AND (typeof(NEW.value) = 'integer' OR NEW.value = 'nan') THEN type\n"
    "      WHEN type = 'bool' AND NEW.value IN (0, 1) THEN type\n"
    "      WHEN typeof(NEW.value) = 'integer' THEN 'int'\n"
    "      WHEN type NOT IN ('none', 'bool', 'int', 'float', 'list', 'map') THEN type\n"
    "      WHEN ltrim(NEW.value) LIKE '[%' THEN 'list'\n"
    "      WHEN ltrim(NEW.value) LIKE '{%' THEN 'map'\n"
    "      ELSE 'str'\n"
    "    END,\n"
    "    CASE WHEN type = 'float' AND typeof(NEW.value) = 'integer'\n"
    "      THEN NEW.value + 0.0 ELSE NEW.value END,\n"
    "    " THIS_EDIT "\n"
    "  FROM nnl_hyperparam\n"
    "  WHERE tree = " NEWEST_TREE "\n"
    "    AND path = OLD.path AND name = OLD.name;\n"
    "END;\n"
    "CREATE TRIGGER hyperparams_pinned INSTEAD OF UPDATE OF pinned ON hyperparams BEGIN\n"
    "  SELECT RAISE(ABORT, 'pinned is 0 or 1') WHERE NEW.pinned IS NOT 0 AND NEW.pinned IS NOT 1;\n"
    "  SELECT RAISE(ABORT, 'a new value pins its row, so it cannot go with pinned = 0')\n"
    "  WHERE NOT NEW.pinned AND NEW.value IS NOT OLD.value;\n"
    COUNT_EDIT
    "  INSERT OR REPLACE INTO nnl_pin\n"
    "  SELECT " NEWEST ", OLD.path, OLD.name, NEW.pinned, OLD.type, OLD.value,\n"
    "    " THIS_EDIT "\n"
    "  WHERE NEW.pinned <> OLD.pinned AND NEW.value IS OLD.value;\n"
    "END;\n";
// clang-format on

// SQLite refuses a write to a view by itself, but these say what to do instead.
static const struct {
    const char *view, *update, *advice;
} refusals[] = {
    {"hyperparams", "UPDATE OF path, name, type", "only its value and pinned can be updated"},
    {"modules", "UPDATE", "the source and the hyperparams decide it"},
    {"tensors", "UPDATE", "it describes the weights, which nnl writes"},
    {"tensor_chunks", "UPDATE", "nnl writes the weights, with their hashes and statistics"},
    {"checkpoints", "UPDATE", "nnl keeps the history"},
    {"tensor_history", "UPDATE", "nnl keeps the history"},
    {"metrics", "UPDATE", "training logs them"},
    {"sources", "UPDATE", "edit the script and save the model again"},
    {"assets", "UPDATE", "edit the script and save the model again"},
};

static void add_refusals(Text *sql) {
    static const char *const names[] = {"insert", "update", "delete"};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const char *view = refusals[i].view;
        const char *events[] = {"INSERT", refusals[i].update, "DELETE"};
        for (size_t j = 0; j < COUNT_OF(events); j++)
            text_format(sql,
                        "CREATE TRIGGER %s_%s INSTEAD OF %s ON %s BEGIN\n"
                        "  SELECT RAISE(ABORT, 'cannot modify %s: %s');\n"
                        "END;\n",
                        view, names[j], events[j], view, view, refusals[i].advice);
    }
}

bool schema_create(Database *db, Error *err) {
    Text sql = {0};
    text_format(&sql, "PRAGMA application_id = %d; PRAGMA user_version = %d;", APPLICATION_ID,
                STORE_FORMAT_VERSION);
    text_format(&sql, "%s%s%s%s%s", data_tables, tree_tables, history_tables, views, pin_triggers);
    add_refusals(&sql);
    bool ok = sql.failed ? fail_memory(err) : database_script(db, text_string(&sql), err);
    text_free(&sql);
    return ok;
}

bool schema_shadow(Database *db, int64_t checkpoint, Error *err) {
    static const char create[] = "CREATE ";
    Text plain = {0}, sql = {0};
    if (checkpoint != STORE_NEWEST)
        text_format(&plain,
                    "CREATE VIEW nnl_checkpoint AS "
                    "SELECT * FROM main.nnl_checkpoint WHERE id <= %lld;",
                    (long long)checkpoint);
    text_format(&plain, "%s%s", views, pin_triggers);
    add_refusals(&plain);
    const char *rest = text_string(&plain);
    for (const char *found; (found = strstr(rest, create)); rest = found + strlen(create))
        text_format(&sql, "%.*sCREATE TEMP ", (int)(found - rest), rest);
    text_add(&sql, rest);
    bool ok = plain.failed || sql.failed ? fail_memory(err) : database_script(db, sql.bytes, err);
    text_free(&plain);
    text_free(&sql);
    return ok;
}

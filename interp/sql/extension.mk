# The loadable extension. It must call the SQLite of the program that loads it, so whatever uses
# SQLite is compiled once more to go through that program's table, and SQLite is not linked.
# It stays loaded, since a program may open many connections and its libraries are slow to load.
EXTENSION := $(patsubst %.c,$B/extension/%.o,$(wildcard interp/store/*.c interp/sql/*.c))

all: $B/libnnl_sqlite.so
$B/libnnl_sqlite.so: $(EXTENSION) $B/internal.a
	$(STEP) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(filter-out -lsqlite3 -ledit,$(LIBS)) -o $@ \
	    -shared -Wl,--as-needed,-z,nodelete \
	    $(if $(findstring sanitize,$(CFLAGS)),,-Wl,--no-undefined)
$B/extension/%.o: %.c | $(HEADERS) have-packages ; $(COMPILE) -DNNL_EXTENSION
$B/interp/sql/extension.tidy: CPPFLAGS += -DNNL_EXTENSION

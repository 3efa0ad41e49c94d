# libnnl, static and shared. Both export the names of nnl.h and no others.
ABI := 0
API := $(patsubst %.c,$B/%.o,$(wildcard interp/api/*.c))
LIBRARY_LIBS = $(filter-out -ledit,$(LIBS))

all: $B/lib/libnnl.a $B/lib/libnnl.so
$B/lib/libnnl.o: $(API) $B/libnnl.a
	$(STEP) $(LD) -r $^ -o $@ && objcopy --localize-hidden $@
$B/lib/libnnl.a: $B/lib/libnnl.o ; $(STEP) rm -f $@ && $(AR) qcs $@ $<
$B/lib/libnnl.so.$(ABI): $B/lib/libnnl.o
	$(STEP) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F) $< $(LIBRARY_LIBS) -o $@
$B/lib/libnnl.so: $B/lib/libnnl.so.$(ABI) ; @ln -sf $(<F) $@

# The C example is built as a user's program is, and a test runs it.
UNIT += $B/examples/embedding/embed
$B/examples/embedding/embed.o $B/examples/embedding/embed.tidy: CPPFLAGS += -Iinterp/api
$B/examples/embedding/embed: $B/examples/embedding/embed.o $B/lib/libnnl.a ; $(LINK)

# libnnl, static and shared. Both export the names of nnl.h and no others.
ABI := 0
API := $(patsubst %.c,$B/%.o,$(wildcard interp/api/*.c))
LIBRARY_LIBS = $(filter-out -ledit,$(LIBS))

all: $B/libnnl.a $B/libnnl.so
$B/libnnl.o: $(API) $B/internal.a
	$(STEP) $(LD) -r $^ -o $@ && objcopy --localize-hidden $@
$B/libnnl.a: $B/libnnl.o ; $(STEP) rm -f $@ && $(AR) qcs $@ $<
$B/libnnl.so.$(ABI): $B/libnnl.o
	$(STEP) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F) $< $(LIBRARY_LIBS) -o $@
$B/libnnl.so: $B/libnnl.so.$(ABI) ; @ln -sf $(<F) $@

# The C example is built as a user's program is, and a test runs it.
UNIT += $B/examples/embedding/embed
$B/examples/embedding/embed.o $B/examples/embedding/embed.tidy: CPPFLAGS += -Iinterp/api
$B/examples/embedding/embed: $B/examples/embedding/embed.o $B/libnnl.a ; $(LINK)

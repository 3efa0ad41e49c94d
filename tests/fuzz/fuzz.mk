# `make fuzz`, `make test-memory` and `make test-threads`. See docs/fuzzing.md.
FUZZ_SECONDS ?= 600
FUZZ_BASE := $B/tests/fuzz/fixture.o $B/tests/fuzz/ration.o
FUZZ_TARGETS := $(patsubst %.c,$B/%.o,$(wildcard tests/fuzz/targets/*.c)) \
                $B/tests/fuzz/target.o $B/tests/fuzz/mutate.o $(FUZZ_BASE)
wrap = $(foreach name,$1,-Xlinker --wrap=$(name))
RATIONED := malloc calloc realloc aligned_alloc posix_memalign mmap strdup strndup

UNIT += $B/tests/fuzz/replay
$B/tests/fuzz/replay: %: %.o $(FUZZ_TARGETS) $B/internal.a ; $(LINK) $(call wrap,$(RATIONED))
$B/tests/fuzz/libfuzzer: %: %.o $(FUZZ_TARGETS) $B/internal.a
	$(LINK) $(call wrap,$(RATIONED)) -fsanitize=fuzzer

# LeakSanitizer needs no build of its own.
STARVED := $B/tests/fuzz/starved_nnl $B/tests/fuzz/starved_embedder
$B/tests/fuzz/starved_nnl: $(CLI:%.c=$B/%.o)
$B/tests/fuzz/starved_embedder: $B/tests/fuzz/embedder.o
$(STARVED): $B/tests/fuzz/starve.o $(FUZZ_BASE) $B/internal.a
	$(STEP) $(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=leak $(filter %.o,$^) $B/internal.a $(LIBS) \
	    $(call wrap,main $(RATIONED)) -o $@
lint-compile: $(STARVED) $B/tests/fuzz/libfuzzer.o

test-memory:
	@+$(call prepare,test,$(STARVED) $B/tests/cli/make_onnx)
	@tests/run $(or $T,tests/fuzz/memory)

# Only the product guides the search, and the kernels' loops would just slow it down.
COVERAGE := -fsanitize=fuzzer-no-link
$B/kernels/%.o $B/tests/%.o: COVERAGE :=
FUZZ_CFLAGS := $(SANITIZE) -D__SANITIZE_ADDRESS__ $$(COVERAGE) # as gcc defines it, but not clang

fuzz:
	@+$(call prepare,fuzz,$B/tests/cli/make_onnx)
	@$(MAKE) B=$B/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' $B/fuzz/tests/fuzz/libfuzzer
	@tests/fuzz/search $(FUZZ_SECONDS) $T

# ThreadSanitizer watches the portable kernels. The other sets are linked as `make` built them.
THREAD_TESTS := $(addprefix tests/unit/,kernels_pool_test api_test threads_test)
test-threads:
	@+$(call prepare,test)
	@$(MAKE) B=$B/threads ISAS=portable CFLAGS='-O0 -g1 -fsanitize=thread' \
	    LDFLAGS='$(filter-out %-portable.o,$(filter $B/kernels/simd/%,$(OBJECTS)))' \
	    $(THREAD_TESTS:%=$B/threads/%)
	@B=$B/threads NNL_ISA=portable TSAN_OPTIONS='halt_on_error=1 allocator_may_return_null=1' \
	    tests/run $(THREAD_TESTS:=.c)

.PHONY: fuzz test-memory test-threads

# `make test-neon`: checks that every source compiles for aarch64, and runs the kernels' tests
# there, under qemu. On an aarch64 machine, `make test` does all that.
CROSS_CC ?= aarch64-linux-gnu-gcc
KERNEL_TESTS := $(wildcard tests/unit/kernels_*_test.c)

# The other libraries' headers are this machine's own. They come last, after aarch64's libc.
CROSS_INCLUDES = -I. -I$B/aarch64 -isystem $B/aarch64/check/usr/include \
    $(patsubst -I%,-idirafter %,$(filter -I/%,$(INCLUDES)) -I/usr/include \
                                -I/usr/include/$(MACHINE))

test-neon:
	@.ci/packages install build neon
	@$(MAKE) -o have-packages B=$B/aarch64 CC='$(CROSS_CC)' INCLUDES='$(CROSS_INCLUDES)' \
	    CFLAGS='-O2 -Werror' IS_CROSS=yes cross-compile
	@B=$B/aarch64 EMULATOR=qemu-aarch64 tests/run $(or $T,$(KERNEL_TESTS))

ifdef IS_CROSS
CHECK := $B/check/usr/lib/aarch64-linux-gnu
KERNEL_OBJECTS := $(filter $B/kernels/%,$(OBJECTS))
OTHER_SOURCES := $(filter-out kernels/%,$(SOURCES) $(CLI)) $(filter $B/lang/%,$(GENERATED))

cross-compile: $(KERNEL_TESTS:%.c=$B/%-emulated) $(OTHER_SOURCES:%=$B/%.checked)
$(CHECK)/libcheck.a: ; $(STEP) .ci/arm64-packages $B/check check libsubunit-dev
$B/%-portable.o: override CFLAGS := -O0 -Werror
$(KERNEL_TESTS:%.c=$B/%.o): private CPPFLAGS += -DNEON_ALONE
$(KERNEL_TESTS:%.c=$B/%.o): | $(CHECK)/libcheck.a
$(KERNEL_TESTS:%.c=$B/%-emulated): %-emulated: %.o $(KERNEL_OBJECTS)
	$(STEP) $(CC) -static $^ -L$(CHECK) -lcheck -lsubunit -lm -pthread -o $@

# There a char has no sign, and -Wextra reports a comparison that counts on one.
$B/%.checked: % | $(HEADERS)
	@mkdir -p $(@D) && $(CC) $(FLAGS) $(CFLAGS) -Wno-unused-parameter -Wno-missing-prototypes \
	    -fsyntax-only -MMD -MP -MT $@ -MF $@.d $< && touch $@
endif

.PHONY: test-neon cross-compile

# Builds and tests nnl. Everything that is made goes under build/. See docs/testing.md.
B ?= build
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc 2>/dev/null || echo 2)
endif

# A new library also needs a row in .ci/packages.
PACKAGES := sqlite3 jansson libxxhash libpcre2-8 libutf8proc sndfile soxr libcurl zlib nettle \
            libedit libzip libpng libjpeg
INCLUDES := -I. -I$B $(shell pkg-config --cflags $(PACKAGES) 2>/dev/null || true)
# libcurl is loaded when it is needed.
LIBS = $(shell pkg-config --libs $(filter-out libcurl,$(PACKAGES))) -lgif -lcsv -ldl -lm -pthread
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
FLAGS = -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden $(WARNINGS) $(INCLUDES) $(CPPFLAGS)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Each step prints one short line. `make V=1` prints the commands too.
STEP = $(if $V,,@)echo $@ && mkdir -p $(@D) &&
COMPILE = $(STEP) $(CC) $(FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
LINK = $(STEP) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# Each kernels/simd/*.c is compiled once for every instruction set.
MACHINE := $(shell $(CC) -dumpmachine 2>/dev/null || true)
ISAS := portable $(if $(findstring x86_64,$(MACHINE)),avx2 avx512) \
        $(if $(findstring aarch64,$(MACHINE)),neon)
ISA_portable := -DISA_PORTABLE
ISA_neon := -DISA_NEON
ISA_avx2 := -DISA_AVX2 -mavx2 -mfma -mf16c
ISA_avx512 := -DISA_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c

SIMD := $(wildcard kernels/simd/*.c)
VNNI := kernels/simd/integer.c kernels/simd/set.c # and these again, for each x86 set with VNNI
CLI := $(wildcard interp/cli/*.c)
SOURCES := $(filter-out $(SIMD) $(CLI),$(wildcard lang/*/*.c kernels/*.c interp/*/*.c))
GRAMMARS := $(wildcard lang/*/*.re lang/*/*.y)
GENERATED := $(patsubst %,$B/%.c,$(basename $(GRAMMARS))) $B/stdlib.c
HEADERS := $(patsubst %.y,$B/%.h,$(filter %.y,$(GRAMMARS)))
OBJECTS := $(SOURCES:%.c=$B/%.o) $(GENERATED:.c=.o) \
           $(foreach isa,$(ISAS),$(SIMD:%.c=$B/%-$(isa).o)) \
           $(foreach isa,$(filter avx%,$(ISAS)),$(VNNI:%.c=$B/%-$(isa)_vnni.o))
UNIT := $(patsubst %.c,$B/%,$(wildcard tests/unit/*_test.c))
BENCH := $(patsubst %.c,$B/%,$(wildcard tests/bench/*.c))
C_FILES := $(shell find lang kernels interp examples tests -name '*.[ch]')

# Building. A rule that depends on a folder runs again when a file is added there or removed.

all: $B/nnl
$B/nnl: $(CLI:%.c=$B/%.o) $B/internal.a ; $(LINK)
$B/internal.a: $(OBJECTS) $(sort $(dir $(SOURCES) $(SIMD)))
	$(STEP) rm -f $@ && $(AR) qcs $@ $(OBJECTS)
$(UNIT): %: %.o $B/internal.a ; $(LINK) $(shell pkg-config --libs check)
$(BENCH): %: %.o $B/internal.a ; $(LINK)

$B/%.o: %.c | $(HEADERS) have-packages ; $(COMPILE)
$B/%.o: $B/%.c | $(HEADERS) have-packages
	$(COMPILE) -Wno-unused-parameter -Wno-missing-prototypes
$B/%-portable.o: %.c | have-packages ; $(COMPILE) $(ISA_portable)
$B/%-neon.o: %.c | have-packages ; $(COMPILE) $(ISA_neon)
$B/%-avx2.o: %.c | have-packages ; $(COMPILE) $(ISA_avx2)
$B/%-avx512.o: %.c | have-packages ; $(COMPILE) $(ISA_avx512)
$B/%-avx2_vnni.o: %.c | have-packages ; $(COMPILE) $(ISA_avx2) -DWITH_VNNI -mavxvnni
$B/%-avx512_vnni.o: %.c | have-packages ; $(COMPILE) $(ISA_avx512) -DWITH_VNNI -mavx512vnni

$B/%.c: %.re | have-packages
	$(STEP) re2c -W -Werror --input-encoding utf8 --no-generation-date $< -o $@
$B/%.c $B/%.h: %.y | have-packages ; $(STEP) lemon -d$(@D) $< && touch $B/$*.h
$B/stdlib.c: .ci/embed-stdlib $(shell find stdlib -type d -o -name '*.nnl' 2>/dev/null)
	$(STEP) .ci/embed-stdlib >$@

have-packages: ; @.ci/packages check build
clean: ; rm -rf $B

# These install the packages that they lack, and then build in a new make, which can see them.
# T=PATH picks tests.

prepare = .ci/packages install build $1 && $(MAKE) $(if $V,,--silent) all $2
export B

test:
	@+$(call prepare,test,$(UNIT))
	@tests/run $T

test-sanitize: ; @$(MAKE) B=$B/sanitize CFLAGS='$(SANITIZE)' test

test-reference:
	@+$(call prepare,speech reference)
	@.ci/with-python peers pytest $(or $T,tests/reference)

demo:
	@+$(call prepare,demo)
	@.ci/demo digits

demo-whisper:
	@+$(call prepare,speech)
	@.ci/demo whisper

.PHONY: all have-packages clean test test-sanitize test-reference demo demo-whisper
.DELETE_ON_ERROR:
.SECONDARY: $(GENERATED) $(HEADERS)
include $(wildcard .ci/*.mk interp/*/*.mk tests/*/*.mk)
-include $(shell find $B -name '*.d' 2>/dev/null)

# Builds nnl. Everything that is made goes under build/.
.DELETE_ON_ERROR:
B ?= build
CFLAGS ?= -O2 -g
PACKAGES := sqlite3 jansson libxxhash libpcre2-8 libutf8proc sndfile soxr libcurl zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
COMPILE = mkdir -p $(@D) && $(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -MMD -MP -I. -I$B $(CFLAGS) \
          -c $< -o $@
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lm -pthread

# Each kernels/simd/*.c is compiled once for every instruction set.
ISAS := portable $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),avx2 avx512)
ISA_portable := -DISA_PORTABLE
ISA_avx2 := -DISA_AVX2 -mavx2 -mfma -mf16c
ISA_avx512 := -DISA_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c
SIMD := $(wildcard kernels/simd/*.c)
CLI := $(wildcard interp/cli/*.c)
SOURCES := $(filter-out $(SIMD) $(CLI),$(wildcard lang/*/*.c kernels/*.c interp/*/*.c))
GENERATED := $(patsubst %.re,$B/%.c,$(wildcard lang/*/*.re)) $(patsubst %.y,$B/%.c,$(wildcard lang/*/*.y))
HEADERS := $(patsubst %.y,$B/%.h,$(wildcard lang/*/*.y))
OBJECTS := $(SOURCES:%.c=$B/%.o) $(GENERATED:.c=.o) $(foreach isa,$(ISAS),$(SIMD:%.c=$B/%-$(isa).o))
UNIT := $(patsubst %.c,$B/%,$(wildcard tests/unit/*_test.c))

$B/nnl: $(CLI:%.c=$B/%.o) $B/libnnl.a ; $(CC) $(CFLAGS) $^ $(LIBS) -o $@
$B/libnnl.a: $(OBJECTS) ; rm -f $@ && $(AR) qcs $@ $^
$(UNIT): %: %.o $B/libnnl.a ; $(CC) $(CFLAGS) $^ $(shell pkg-config --libs check) $(LIBS) -o $@

$B/%.o: %.c | $(HEADERS) ; $(COMPILE)
$B/%.o: $B/%.c | $(HEADERS) ; $(COMPILE) -Wno-unused-parameter -Wno-missing-prototypes
$B/%-portable.o: %.c ; $(COMPILE) $(ISA_portable)
$B/%-avx2.o: %.c ; $(COMPILE) $(ISA_avx2)
$B/%-avx512.o: %.c ; $(COMPILE) $(ISA_avx512)
$B/%.c: %.re ; mkdir -p $(@D) && re2c -W -Werror --input-encoding utf8 --no-generation-date $< -o $@
$B/%.c $B/%.h: %.y ; mkdir -p $(@D) && lemon -d$(@D) $< && touch $B/$*.h

.SECONDARY:
-include $(shell find $B -name '*.d' 2>/dev/null)

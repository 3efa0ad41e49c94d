# `make lint` and `make format`. Each lint-* target is one check, and also runs alone.

SHELL_SCRIPTS := $(shell grep -lsE '^\#!.*sh$$' .ci/* tests/run* tests/install tests/fuzz/* docs/images/remake) docs/shell/nnl.bash $(wildcard tests/*/*.sh tests/*/*/*.sh)
FORMATTED := $(shell find stdlib examples -name '*.nnl')
# An example that uses a model file is checked by the reference test that makes the file.
NNL_FILES := $(shell grep -L '^use ".*\.db"' $(FORMATTED))
TIDIED := $(patsubst %.c,$B/%.tidy,$(filter-out $(SIMD),$(filter %.c,$(C_FILES)))) \
          $(SIMD:%.c=$B/%-$(lastword $(ISAS)).tidy)
LINTS := lint-format lint-includes lint-shell lint-python lint-compile lint-nnl lint-tidy
RUFF := .ci/with-python lint ruff

# A build that makes errors of warnings already need not be made again.
lint:
	@.ci/packages install build test lint mpi
	@$(MAKE) --keep-going B=$(if $(filter -Werror,$(CFLAGS)),$B,$B/lint) \
	    CFLAGS='$(CFLAGS) -Werror' $(LINTS)
	@echo "lint found nothing"

lint-format: ; @clang-format --dry-run -Werror $(C_FILES)
lint-includes: ; @.ci/check-includes $(filter-out examples/% tests/%,$(C_FILES)) $(GRAMMARS)
lint-shell: ; @shellcheck $(SHELL_SCRIPTS)
lint-python:
	@$(RUFF) check -q examples tests && $(RUFF) format -q --diff examples tests
	@.ci/with-python lint mypy --strict --cache-dir $B/mypy --no-error-summary examples
lint-compile: all $(UNIT) $(BENCH)
lint-nnl: $B/nnl
	@$B/nnl fmt --check $(FORMATTED)
	@.ci/reference $B/nnl | diff docs/reference.md -
	@printf '%s\n' $(NNL_FILES) | xargs -n 1 $B/nnl check >/dev/null
lint-tidy: $(TIDIED)

# The analyzer's own limit on the paths through a function makes it several times as slow.
TIDY = $(STEP) clang-tidy --quiet $< -- $(FLAGS) -fno-caret-diagnostics \
       -Xclang -analyzer-config -Xclang max-nodes=25000 \
       $(if $(filter-out examples/% kernels/% tests/% lang/base/error.c,$<),-include .ci/analyzer.h)

# A file is tidied again when its object is compiled again, since that knows its headers.
$B/%.tidy: %.c $B/%.o .clang-tidy ; $(TIDY) && touch $@
$B/%-$(lastword $(ISAS)).tidy: %.c $B/%-$(lastword $(ISAS)).o .clang-tidy
	$(TIDY) $(ISA_$(lastword $(ISAS))) && touch $@

format: $B/nnl
	@$B/nnl fmt $(FORMATTED)
	@.ci/reference $B/nnl >docs/reference.md
	@clang-format -i $(C_FILES)
	@$(RUFF) check -q --select I --fix examples tests && $(RUFF) format -q examples tests

.PHONY: lint $(LINTS) format

# `make bench` and `make bench-avx2`. T=NAME picks benchmarks. See docs/testing.md.
DISGUISE := $B/tests/bench/avx2/disguise.so
BENCH += $(DISGUISE)
$(DISGUISE): %.so: %.o ; $(STEP) $(CC) $(CFLAGS) $(LDFLAGS) -shared $< -o $@

bench-avx2: private PRELOAD = env LD_PRELOAD=$(abspath $(DISGUISE))
bench bench-avx2:
	@+$(call prepare,speech reference bench mpi,$(BENCH))
	@PYTHONPATH=tests/reference HF_HUB_DISABLE_PROGRESS_BARS=1 \
	    .ci/with-python bench $(PRELOAD) python tests/bench/bench.py $T

.PHONY: bench bench-avx2

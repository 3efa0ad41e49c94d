# The kernel tests also link the AVX-512 sources built over kernels_avx512.h, to run without AVX-512.
ifneq ($(filter avx512,$(ISAS)),)
$(filter $B/tests/unit/kernels_%,$(UNIT)): $(SIMD:%.c=$B/%-emulated.o)
$B/%-emulated.o: %.c | have-packages
	$(COMPILE) -O1 -g0 -Wno-psabi -DISA_AVX512 -mavx2 -mfma -mf16c -include tests/unit/kernels_avx512.h
endif

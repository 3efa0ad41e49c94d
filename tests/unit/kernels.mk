# The kernel tests also link the AVX-512 and VNNI sources built over kernels_avx512.h, to run on a
# CPU that lacks them.
ifneq ($(filter avx512,$(ISAS)),)
$(filter $B/tests/unit/kernels_%,$(UNIT)): $(SIMD:%.c=$B/%-emulated.o) \
    $(VNNI:%.c=$B/%-emulated_vnni512.o) $(VNNI:%.c=$B/%-emulated_vnni256.o)
EMULATE = $(COMPILE) -O1 -g0 -Wno-psabi -mavx2 -mfma -mf16c -include tests/unit/kernels_avx512.h
$B/%-emulated.o: %.c | have-packages ; $(EMULATE) -DISA_AVX512
$B/%-emulated_vnni512.o: %.c | have-packages ; $(EMULATE) -DISA_AVX512 -DWITH_VNNI
$B/%-emulated_vnni256.o: %.c | have-packages ; $(EMULATE) -DISA_AVX2 -DWITH_VNNI
endif

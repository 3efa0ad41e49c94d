# `make coverage`: which lines of C the tests of `make test` run. It prints the share for each
# folder, and writes every file, line by line, under $B/coverage/report.

COUNTED := $B/coverage
REPORT := $(COUNTED)/report

# The link flag keeps gcov's own names out of what libnnl exports.
coverage:
	@.ci/packages install coverage
	@rm -rf $(REPORT) && mkdir -p $(REPORT) && find $(COUNTED) -name '*.gcda' -delete
	@$(MAKE) B=$(COUNTED) CFLAGS='-Og --coverage' LDFLAGS=-Wl,--exclude-libs,libgcov.a test
	@$(MAKE) coverage-report

# Threads race on the counters, so gcov may work out a negative count, which gcovr cannot parse.
coverage-report:
	@gcovr $(COUNTED) --filter '(lang|kernels|interp)/' --gcov-ignore-parse-errors \
	    --html-details $(REPORT)/index.html --csv $(REPORT)/files.csv 2>$(REPORT)/gcovr.log
	@awk -F , 'NR > 1 { sub("/[^/]*$$", "", $$1); for (i = 0; i < 2; i++) { \
	        name = i ? "total" : $$1; lines[name] += $$2; run[name] += $$3 } } \
	    END { for (name in lines) printf "%-16s %6d of %6d lines %6.1f%%\n", \
	        name, run[name], lines[name], 100 * run[name] / lines[name] }' $(REPORT)/files.csv | sort
	@echo "The lines are in $(REPORT)/index.html."

.PHONY: coverage coverage-report

# `make install`, `uninstall`, `dist`, `deb` and `test-install`. See docs/installing.md.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^\#define NNL_VERSION "\(.*\)"/\1/p' interp/api/nnl.h)
TARGET = $(DESTDIR)$(PREFIX)

# Each is MODE:FILE:PLACE.
INSTALLED = \
    755:$B/nnl:bin/nnl \
    $(if $(wildcard $B/nnl-mpi),755:$B/nnl-mpi:bin/nnl-mpi) \
    644:interp/api/nnl.h:include/nnl.h \
    644:$B/libnnl.a:lib/libnnl.a \
    644:$B/libnnl.so.$(ABI):lib/libnnl.so.$(ABI) \
    644:$B/libnnl_sqlite.so:lib/libnnl_sqlite.so \
    644:$B/nnl.1:share/man/man1/nnl.1 \
    644:docs/shell/nnl.bash:share/bash-completion/completions/nnl \
    644:docs/shell/_nnl:share/zsh/site-functions/_nnl
field = $(word $1,$(subst :, ,$2))

$B/nnl.1: .ci/manual $B/nnl ; $(STEP) .ci/manual $B/nnl >$@

install: all $B/nnl.1 $(wildcard $B/nnl-mpi)
	@$(foreach f,$(INSTALLED),install -D -m $(call field,1,$f) $(call field,2,$f) \
	    "$(TARGET)/$(call field,3,$f)" &&) mkdir -p "$(TARGET)/lib/pkgconfig"
	@ln -sf libnnl.so.$(ABI) "$(TARGET)/lib/libnnl.so"
	@printf '%s\n' 'prefix=$(PREFIX)' 'Name: nnl' 'Version: $(VERSION)' \
	    'Description: Runs and trains neural networks on the CPU' \
	    'Cflags: -I"$${prefix}/include"' 'Libs: -L"$${prefix}/lib" -lnnl' \
	    'Libs.private: $(LIBRARY_LIBS)' >"$(TARGET)/lib/pkgconfig/nnl.pc"
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || ldconfig
	@echo "installed in $(TARGET)"

uninstall:
	@rm -f $(foreach f,$(INSTALLED),"$(TARGET)/$(call field,3,$f)") \
	    "$(TARGET)/bin/nnl-mpi" "$(TARGET)/lib/libnnl.so" "$(TARGET)/lib/pkgconfig/nnl.pc"

dist:
	@mkdir -p $B && git archive --prefix=nnl-$(VERSION)/ -o $B/nnl-$(VERSION).tar.gz HEAD
	@echo $B/nnl-$(VERSION).tar.gz

deb:
	@+$(call prepare,deb)
	@rm -rf $B/deb && $(MAKE) install DESTDIR=$B/deb/debian/nnl PREFIX=/usr >/dev/null
	@rm -f $B/deb/debian/nnl/usr/bin/nnl-mpi # the package must not need MPI
	@.ci/deb $B $(VERSION)

test-install: dist deb
	@.ci/packages install test clang
	@tests/install $B $(VERSION)

.PHONY: install uninstall dist deb test-install

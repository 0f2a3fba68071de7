# The build and its tests on other systems, and with the flags of distributions.
.PHONY: check-systems check-flags check-aarch64 cross-aarch64

RELEASES := bullseye trixie sid
GLIBCS := 2.28 2.34

# One at a time: each uses every core.
check-systems:
	$(Q)failed=; for system in $(RELEASES) $(GLIBCS:%=glibc-%); do \
		echo "== $$system"; $(MAKE) system-$$system || failed="$$failed $$system"; \
	done; [ -z "$$failed" ] || { echo "failed on:$$failed"; exit 1; }

# With the slow tests, but without the large tools that `make deps check-all` would install.
$(RELEASES:%=system-%): system-%:
	$(Q)scripts/in-debian $* make deps check cases-verify WERROR=1 QUIET=1 XTRACK_CHECK_ALL=1

# The second run shows that the shim as built here also loads into programs of that glibc.
$(GLIBCS:%=system-glibc-%): system-glibc-%: all
ifeq ($(shell command -v micromamba),)
	@echo "skipped $@: needs micromamba"
else
	$(Q)scripts/on-glibc $* $(MAKE) BUILD=$(BUILD)/glibc-$* WERROR=1 QUIET=1 check-cases
	$(Q)scripts/on-glibc $* $(PYTHON) -B tests/run_suites.py $(BUILD) cases-cached
endif

# As Fedora and Ubuntu build their packages.
HARDENED_CFLAGS := -O2 -g -flto=auto -fexceptions -fstack-protector-strong -fstack-clash-protection -fcf-protection \
	-fno-omit-frame-pointer -Wformat -Werror=format-security
HARDENED_LDFLAGS := -Wl,-z,relro,-z,now,--as-needed,-Bsymbolic-functions
check-flags:
	$(Q)$(MAKE) BUILD=$(BUILD)/hardened WERROR=1 QUIET=1 CFLAGS='$(HARDENED_CFLAGS)' LDFLAGS='$(HARDENED_LDFLAGS)' \
		CPPFLAGS='-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3' cases-cached e2e-attach e2e-symbols

# make check-aarch64 [MACHINES='signed 64k']
check-aarch64:
	$(Q)scripts/in-debian trixie tests/aarch64/run $(MACHINES)

cross-aarch64:
	$(Q)scripts/in-debian trixie tests/aarch64/run build

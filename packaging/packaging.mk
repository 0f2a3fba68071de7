# Installing and packaging. The programs find each other by relative paths, so bin/ and lib/ stay side by side.
.PHONY: install uninstall dist deb

ROOT = $(DESTDIR)$(PREFIX)
MANUALS := $(wildcard man/*.[1-8])
manual_path = share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
COMMANDS := $(notdir $(filter $(BUILD)/bin/%,$(PROGRAMS)))
DOCUMENTS := README.md LICENSE $(wildcard docs/*.md docs/images/*)
INSTALLED = $(patsubst $(BUILD)/%,%,$(PROGRAMS) $(SHIM) $(ATTACHED_SHIM)) include/xtrack.h share/pkgconfig/xtrack.pc \
	$(foreach manual,$(MANUALS),$(call manual_path,$(manual))) $(COMMANDS:%=share/bash-completion/completions/%) \
	$(DOCUMENTS:%=share/doc/xtrack/%)

install: all
	$(Q)$(foreach file,$(PROGRAMS),install -D -m 755 $(file) "$(ROOT)/$(file:$(BUILD)/%=%)" &&) true
	$(Q)install -D -m 644 -t "$(ROOT)/lib/xtrack" $(SHIM) $(ATTACHED_SHIM)
	$(Q)install -D -m 644 include/xtrack.h "$(ROOT)/include/xtrack.h"
	$(Q)sed 's|@VERSION@|$(VERSION)|' packaging/xtrack.pc.in | install -D -m 644 /dev/stdin "$(ROOT)/share/pkgconfig/xtrack.pc"
	$(Q)$(foreach manual,$(MANUALS),install -D -m 644 $(manual) "$(ROOT)/$(call manual_path,$(manual))" &&) true
	$(Q)$(foreach command,$(COMMANDS),install -D -m 644 packaging/completion.bash \
		"$(ROOT)/share/bash-completion/completions/$(command)" &&) true
	$(Q)$(foreach file,$(DOCUMENTS),install -D -m 644 $(file) "$(ROOT)/share/doc/xtrack/$(file)" &&) true
	@echo "installed in $(ROOT)"

uninstall:
	$(Q)rm -f $(INSTALLED:%="$(ROOT)/%")
	$(Q)rmdir $(patsubst %,"$(ROOT)/%",lib/xtrack share/doc/xtrack/docs/images share/doc/xtrack/docs share/doc/xtrack) \
		2>/dev/null || true

dist:
	@mkdir -p $(BUILD)
	$(Q)git archive --prefix=xtrack-$(VERSION)/ -o $(BUILD)/xtrack-$(VERSION).tar.gz HEAD
	@echo "wrote $(BUILD)/xtrack-$(VERSION).tar.gz"

deb: all
	$(Q)rm -rf $(BUILD)/deb
	$(Q)$(MAKE) install DESTDIR=$(BUILD)/deb/debian/xtrack PREFIX=/usr >/dev/null
	$(Q)packaging/build-deb $(BUILD)/deb $(VERSION)

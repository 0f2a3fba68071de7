# The linters and type checks. The cases, scenarios and workloads are awkward on purpose, and are left as they are.
.PHONY: lint lint-format lint-includes lint-tidy lint-scripts lint-types lint-manuals format

OWN_FOLDERS := $(PARTS) preload include samples tests/unit tests/fuzz tests/programs
OWN_C := $(shell find $(OWN_FOLDERS) -name '*.[ch]' -o -name '*.cpp') $(wildcard bench/*.c)
SHELL_SCRIPTS := .ci/run $(filter-out %.mk %.py,$(wildcard scripts/*)) packaging/build-deb \
	$(addprefix tests/aarch64/,prepare run init host-compiler)

lint: lint-format lint-includes lint-scripts lint-manuals lint-types lint-tidy

format:
	clang-format -i $(OWN_C)

lint-format:
	$(call quietly,$@,clang-format --dry-run -Werror $(OWN_C))

lint-includes:
	$(call quietly,$@,$(PYTHON) scripts/check_includes.py)

# With its default budget per function, the path analysis alone would take ten minutes.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=10000

# The files for AArch64 are checked as for that CPU, if its headers are here.
AARCH64_HEADERS := /usr/aarch64-linux-gnu/include
AARCH64_C := $(wildcard */arch/aarch64/*.c */*/arch/aarch64/*.c tests/unit/*_aarch64.c tests/programs/aarch64_*.c)
TIDIED := $(filter-out $(if $(wildcard $(AARCH64_HEADERS)),,$(AARCH64_C)),$(filter %.c %.cpp,$(OWN_C)))
$(AARCH64_C:%=$(BUILD)/tidy/%.ok): XT_CPPFLAGS := -D_GNU_SOURCE -I. -DXTRACK_CPU_aarch64 --target=aarch64-linux-gnu \
	-march=armv8.2-a+sve -isystem $(AARCH64_HEADERS)

lint-tidy: $(TIDIED:%=$(BUILD)/tidy/%.ok)
	@echo "  ok   $@"

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(OWN_C))
	@output=$$(clang-tidy --quiet $< -- $(XT_CPPFLAGS) -Iinclude $(ANALYZER_BUDGET) $(if $(filter %.c,$<),-std=gnu11) 2>&1) || \
		{ echo "$$output"; exit 1; }
	@mkdir -p $(@D) && touch $@

lint-scripts:
	$(call quietly,$@,shellcheck $(SHELL_SCRIPTS) && shellcheck -s bash packaging/completion.bash && pyflakes3 tests bench scripts)

lint-manuals:
	$(call quietly,$@,mandoc -Tlint man/*)

lint-types:
	$(call quietly,$@,tsc -p analyzer/render/html && mypy --strict --cache-dir=$(BUILD)/mypy bench/scale.py bench/instructions.py scripts/*.py tests/aarch64/machine.py)
	$(Q)$(MAKE) BUILD=$(BUILD)/werror CFLAGS=-O1 WERROR=1 all >/dev/null

# liblzma reads MiniDebugInfo. dlopen is in libdl before glibc 2.34.
XT_LDLIBS += -llzma -ldl

# ISA-L makes compressed debug sections quicker to read. ISAL= builds with zlib alone.
ISAL := $(filter /%,$(shell $(CC) -print-file-name=libisal.so))
ifneq ($(ISAL),)
XT_CPPFLAGS += -DXTRACK_ISAL
XT_LDLIBS += -lisal
endif

# Only an old libiberty declares rust_demangle_sym().
ifneq ($(shell $(CC) $(XT_CPPFLAGS) -E symbols/demanglers.h 2>/dev/null | grep rust_demangle_sym),)
XT_CPPFLAGS += -DXTRACK_OLD_RUST_DEMANGLER
endif

# The tests' driver sits one folder below $(BUILD), as installed programs do, and so finds the helper.
$(BUILD)/tests/name_addresses: $(BUILD)/obj/tests/programs/name_addresses.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $^ $(XT_LDLIBS)

# make bench-symbols [SYMBOL_MODULES='PATH:CALL_SITES PATH:FUNCTION,FUNCTION']
.PHONY: bench-symbols
SYMBOL_MODULES ?= $(shell $(CC) -print-file-name=libc.so.6):__libc_start_main,_IO_file_doallocate \
	$(shell $(CC) -print-file-name=libasan.so):2000

$(BUILD)/bench/libdw_names: $(BUILD)/obj/bench/libdw_names.o
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $^ -ldw

bench-symbols: all $(BUILD)/tests/name_addresses $(BUILD)/bench/libdw_names
	bench/symbols.py $(BUILD) $(SYMBOL_MODULES)

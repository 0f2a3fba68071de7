# liblzma reads MiniDebugInfo.
XT_LDLIBS += -llzma

# The tests' driver sits one folder below $(BUILD), as installed programs do, and so finds the helper.
$(BUILD)/tests/name_addresses: $(BUILD)/obj/tests/programs/name_addresses.o $(ARCHIVES)
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $^ $(XT_LDLIBS)

e2e-symbols e2e-symbol_files e2e-symbol_faults: $(BUILD)/tests/name_addresses

# Attaching patches the allocator's first instructions, and maps a second build of the shim by itself.
ifeq ($(PORTABLE),)
ifeq ($(CPU),x86_64)
# Capstone's soname changes from one release of a distribution to the next, so the archive is preferred.
CAPSTONE_LIBS ?= $(or $(wildcard $(shell $(CC) -print-file-name=libcapstone.a)),-lcapstone)
XT_LDLIBS += $(CAPSTONE_LIBS)
endif

ATTACHED_SHIM := $(BUILD)/lib/xtrack/libxtrack_attach.so
ATTACHED_SOURCES := $(filter-out %/hooks/exec.c,$(SHIM_SOURCES)) $(call sources,preload/attached)

all: $(ATTACHED_SHIM)

$(BUILD)/tidy/preload/attached/%.ok: XT_CPPFLAGS += -DXTRACK_ATTACHED

$(BUILD)/shim/attached/%.o: %.c
	$(call show_step,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(XT_CPPFLAGS) -DXTRACK_ATTACHED $(XT_CFLAGS) $(SHIM_CFLAGS) -MMD -MP -c -o $@ $<

$(ATTACHED_SHIM): $(ATTACHED_SOURCES:%.c=$(BUILD)/shim/attached/%.o)
	$(call show_step,LD,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK_SHIM) -nostartfiles -Wl,-z,now,-z,defs,--eh-frame-hdr,--entry=xtrack_attach \
		-Wl,--version-script=preload/attached/exports.map $(LDFLAGS) -o $@ $^
endif

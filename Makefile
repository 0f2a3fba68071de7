# make [CC=clang] [CFLAGS=...] [V=1] [QUIET=1] [BUILD=dir] [SANITIZE=address,undefined] [PORTABLE=1] [WERROR=1]
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/.*XTRACK_VERSION "\(.*\)"/\1/p' common/protocol/base.h)
Q := $(if $(V),,@)
show_step = $(if $(V)$(QUIET),,@printf '  %-4s %s\n' $(1) $(2))

ifeq ($(filter -j%,$(MAKEFLAGS))$(filter-out 0,$(MAKELEVEL)),)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory

# `deps` runs while this file is read, since what follows asks the compiler about the CPU and the libraries.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
ifneq ($(shell scripts/install-deps $(MAKECMDGOALS) >&2 && echo ok),ok)
$(error the packages could not be installed)
endif
endif

# Each arch/ folder has a subfolder for each CPU, of which one is built. A CPU without its own gets `generic`.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
CPU := $(if $(wildcard preload/arch/$(MACHINE)/*),$(MACHINE),generic)
OMITTED := $(addsuffix %,$(filter-out %/arch/$(CPU)/,$(dir $(wildcard */arch/*/*.c */*/arch/*/*.c))))

# A portable build has no cached unwinder, no stamp counter and no --pid.
ifeq ($(CPU),generic)
PORTABLE := 1
endif
ifneq ($(PORTABLE),)
OMITTED += preload/unwind/cached/% recorder/attach/% %/attach_entry.c %/patched_entry.c \
	tests/unit/test_entry_patch% tests/unit/test_pause.c
endif
OMITTED += $(filter-out %_$(CPU).c,$(wildcard tests/unit/test_entry_patch_*.c))

XT_CPPFLAGS := -D_GNU_SOURCE -I. -DXTRACK_CPU_$(CPU) $(if $(PORTABLE),-DXTRACK_PORTABLE) $(CPPFLAGS)
# Vectorising pairs of counters makes a wide load wait for two narrow stores, once per event.
XT_CFLAGS := -std=gnu11 -Wall -Wextra -Wshadow -pthread -fno-tree-slp-vectorize $(if $(WERROR),-Werror) $(CFLAGS)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LINK = $(CC) $(XT_CFLAGS) $(SANITIZE_FLAGS) -Wl,--as-needed $(LDFLAGS)
# Without -pthread, so that before glibc 2.34 the shim brings no library into the program.
LINK_SHIM = $(CC) $(filter-out -pthread,$(XT_CFLAGS)) -shared
XT_LDLIBS := -lzstd -lz -ldw -lelf -liberty -lncursesw -ltinfo -lmicrohttpd -lm $(LDLIBS)

# Each folder is one archive, and each file named *_main.c is one program.
PARTS := gui-tui tools analyzer recorder symbols common
sources = $(filter-out $(OMITTED),$(wildcard $(1)/*.c))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %_main.c,$(call sources,$(1))))
ARCHIVES := $(PARTS:%=$(BUILD)/obj/%.a)
MAINS := $(wildcard $(PARTS:%=%/*_main.c) tools/*/*_main.c)
program = $(BUILD)/$(if $(filter symbols/%,$(1)),lib/xtrack,bin)/$(notdir $(1:_main.c=))
PROGRAMS := $(foreach main,$(MAINS),$(call program,$(main)))

SHIM := $(BUILD)/lib/xtrack/libxtrack_preload.so
SHIM_FOLDERS := preload preload/hooks preload/linked preload/runtimes preload/unwind preload/unwind/cached preload/arch/$(CPU) common/protocol
SHIM_SOURCES := $(foreach folder,$(SHIM_FOLDERS),$(call sources,$(folder)))
SHIM_OBJECTS := $(SHIM_SOURCES:%.c=$(BUILD)/shim/%.o)
# The hooks rely on tail calls, so the shim is optimised whatever CFLAGS says. -fexceptions would make it need libgcc_s.
SHIM_CFLAGS := -O2 -foptimize-sibling-calls -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-builtin-malloc -fno-plt \
	-fasynchronous-unwind-tables -U_FORTIFY_SOURCE -fno-stack-protector -fno-exceptions
# Every system call of the shim, in common/protocol too, goes through preload/system_call.c.
SHIM_CFLAGS += -Dsyscall=system_call

.PHONY: all clean deps
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(PROGRAMS) $(SHIM)

$(BUILD)/obj/%.o: %.c
	$(call show_step,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(XT_CPPFLAGS) $(XT_CFLAGS) $(SANITIZE_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/shim/%.o: %.c
	$(call show_step,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(XT_CPPFLAGS) $(XT_CFLAGS) $(SHIM_CFLAGS) -MMD -MP -c -o $@ $<

$(ARCHIVES): $(BUILD)/obj/%.a: $$(call objects,$$*) $$(call objects,$$*/*) $$(call objects,$$*/*/*) \
		$$(call objects,$$*/*/*/*)
	@mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

define program_rule
$(call program,$(1)): $(BUILD)/obj/$(1:.c=.o) $(ARCHIVES)
	$$(call show_step,LD,$$@)
	@mkdir -p $$(@D)
	$(Q)$$(LINK) -o $$@ $$^ $$(XT_LDLIBS)
endef
$(foreach main,$(MAINS),$(eval $(call program_rule,$(main))))

$(SHIM): $(SHIM_OBJECTS)
	$(call show_step,LD,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK_SHIM) -Wl,-z,now,-z,relro,-z,nodelete,-z,defs,--version-script=preload/exports.map,-soname,$(@F) $(LDFLAGS) -o $@ $^

deps:
	@:

clean:
	rm -rf $(BUILD)

-include $(wildcard */*.mk)
-include $(shell find $(BUILD)/obj $(BUILD)/shim -name '*.d' 2>/dev/null)

# Attaching walks the stopped thread's stack with libunwind's remote interface.
XT_LDLIBS += $(if $(PORTABLE),,-lunwind-x86_64)

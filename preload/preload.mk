# Every system call of the shim, in common/protocol too, goes through preload/system_call.c.
SHIM_CFLAGS += -Dsyscall=system_call

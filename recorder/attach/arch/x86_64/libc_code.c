#include "recorder/attach/arch/cpu.h"

uint64_t libc_code_system_call(const struct image *libc)
{
	static const char code[] = "\x0f\x05\xc3"; /* syscall; ret */

	return image_find_code(libc, code, sizeof(code) - 1);
}

uint64_t libc_code_signal_return(const struct image *libc, const struct image *vdso UNUSED)
{
	static const char code[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"; /* mov $15, %rax; syscall */

	return image_find_code(libc, code, sizeof(code) - 1);
}

int32_t libc_code_tid_offset(const struct image *libc)
{
	enum { FORMER_TID_AT = 0x2d0 };

	return (int32_t)image_debugger_word(libc, "_thread_db_pthread_tid", 2, FORMER_TID_AT);
}

/* The thread pointer points at the descriptor, whose first word points at itself. */
uint64_t libc_thread_descriptor(const struct image *libc, uint64_t thread_pointer)
{
	uint64_t self;

	return target_read(libc->target, thread_pointer, &self, sizeof(self)) && self == thread_pointer ? self : 0;
}

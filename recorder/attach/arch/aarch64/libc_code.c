#include "common/protocol/arch/cpu.h"
#include "recorder/attach/arch/cpu.h"

static uint64_t find_instructions(const struct image *image, const uint32_t instructions[2])
{
	uint64_t address = image_find_code(image, (const char *)instructions, 2 * sizeof(*instructions));

	return address % sizeof(*instructions) == 0 ? address : 0;
}

uint64_t libc_code_system_call(const struct image *libc)
{
	return find_instructions(libc, (uint32_t[]){ 0xd4000001, 0xd65f03c0 }); /* svc #0; ret */
}

uint64_t libc_code_signal_return(const struct image *libc UNUSED, const struct image *vdso)
{
	return find_instructions(vdso, (uint32_t[]){ 0xd2801168, 0xd4000001 }); /* mov x8, #139; svc #0 */
}

static uint32_t descriptor_bytes(const struct image *libc)
{
	enum { FORMER_BYTES = 0x700 };

	return image_debugger_word(libc, "_thread_db_sizeof_pthread", 0, FORMER_BYTES);
}

int32_t libc_code_tid_offset(const struct image *libc)
{
	enum { FORMER_TID_AT = 0xd0 };

	return (int32_t)(image_debugger_word(libc, "_thread_db_pthread_tid", 2, FORMER_TID_AT) -
	                 descriptor_bytes(libc));
}

/* The descriptor ends at the thread pointer. Its table of thread-specific values points at the 32 that lie before. */
uint64_t libc_thread_descriptor(const struct image *libc, uint64_t thread_pointer)
{
	uint64_t descriptor = thread_pointer - descriptor_bytes(libc), first_values;

	return target_read(libc->target, descriptor + SPECIFIC_TABLE_AT, &first_values, sizeof(first_values)) &&
	                       first_values - descriptor < SPECIFIC_TABLE_AT
	               ? descriptor
	               : 0;
}

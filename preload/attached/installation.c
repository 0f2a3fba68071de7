#include "preload/attached/installation.h"

#include <string.h>

#include "common/protocol/older_systems.h"
#include "preload/attached/dispatch.h"
#include "preload/producer.h"
#include "preload/session.h"
#include "preload/system.h"

/* `used` keeps the compiler from concluding that nothing writes to it. */
struct attach_setup attach_setup __attribute__((used, section(SETUP_SECTION))) = { .mark = SETUP_MARK };

void installation_bind_imports(void)
{
	for (uint32_t i = 0; i < attach_setup.indirect_count; i++)
		*(void *volatile *)attach_setup.indirect[i].slot =
			linkage_call_resolver(attach_setup.indirect[i].resolver);
}

static bool move_over(uintptr_t from, const struct code_move *move)
{
	return syscall(SYS_mremap, from, move->size, move->size, MREMAP_MAYMOVE | MREMAP_FIXED, move->address) != -1;
}

/*
 * Patches a second mapping of the same file, so that /proc/PID/maps and its readers still see that file's name. This
 * needs Linux 5.13 and the right to make changed pages executable, and would unlock pages that are locked.
 */
static bool replace_from_file(const struct code_move *move)
{
	if (attach_setup.has_locked_memory)
		return false;

	long second =
		syscall(SYS_mremap, move->address, move->size, move->size, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);

	if (second == -1)
		return false;
	if (syscall(SYS_mprotect, second, move->size, PROT_READ | PROT_WRITE) == 0) {
		memcpy((void *)second, (const void *)move->copy, move->size);
		__builtin___clear_cache((char *)second, (char *)second + move->size);
		if (syscall(SYS_mprotect, second, move->size, PROT_READ | PROT_EXEC) == 0 && move_over(second, move))
			return true;
	}
	syscall(SYS_munmap, second, move->size);
	return false;
}

/* Whole pages are exchanged at once, so a thread or a forked child finds all of a patch or none of it. */
static bool replace_code(const struct code_move *move)
{
	if (((const volatile uint8_t *)move->address)[move->changed_at] == move->changed_to)
		return true;
	if (!replace_from_file(move))
		return move_over(move->copy, move);
	syscall(SYS_munmap, move->copy, move->size);
	return true;
}

static void prepare(void)
{
	shim.has_locked_memory = attach_setup.has_locked_memory;
	libc_replacements_prepare();
	unwind_tables_prepare();
	dispatch_prepare();
	session_start();
}

enum attach_state installation_complete(struct attach_arguments *arguments)
{
	struct attach_setup *_Atomic *setup_pointer = (struct attach_setup * _Atomic *)attach_setup.setup_pointer;

	if (*setup_pointer != &attach_setup) {
		prepare();
		if (!atomic_compare_exchange_strong(setup_pointer, &(struct attach_setup *){ NULL }, &attach_setup)) {
			arguments->mapping_bytes += arguments->mapping - attach_setup.start;
			arguments->mapping = attach_setup.start;
			return ATTACH_BUSY;
		}
	}
	/* Each time, since the process may have been forked half way through this. */
	for (uint32_t i = 0; i < attach_setup.move_count; i++) {
		if (!replace_code(&attach_setup.moves[i])) {
			arguments->error = errno;
			return ATTACH_CANNOT_PATCH;
		}
	}
	return ATTACH_RUNNING;
}

void installation_describe(struct caller caller)
{
	uint64_t range[] = { attach_setup.trampolines, attach_setup.end };

	producer_send(caller, RECORD_OWN_MEMORY, range, sizeof(range), NULL);
	if (attach_setup.unpatched[0])
		producer_send(caller, RECORD_UNPATCHED, NULL, 0, attach_setup.unpatched);
}

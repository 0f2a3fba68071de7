/* The program's own mappings of anonymous and shared memory, and its moves of the break. */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/protocol/older_systems.h"
#include "preload/heap_events.h"
#include "preload/session.h"
#include "preload/system.h"

static bool is_by_allocator(struct caller caller)
{
	return (linkage.other_allocator && code_range_holds(linkage.allocator, caller.return_address)) ||
	       (linkage.has_patched_allocator && allocator_call_is_nested(caller));
}

static void publish(enum range_action action, const void *start, uint64_t size, struct caller caller)
{
	struct producer *producer = session_is_recording() && !this_thread.unrecorded ? producer_begin(caller) : NULL;
	struct range_record record = { action, (uintptr_t)start, size, EMPTY_STACK_HASH, is_by_allocator(caller) };

	if (!producer)
		return;
	if (action == RANGE_MAP || action == RANGE_MOVE || action == RANGE_COPY)
		record.stack_hash = stack_capture(&producer->stack, &producer->writer, caller);
	ring_writer_send(&producer->writer, RECORD_RANGE, &record, sizeof(record), NULL);
	producer_end(producer);
}

static size_t whole_pages(size_t size)
{
	return (size + getpagesize() - 1) & -(size_t)getpagesize();
}

static void publish_unmapped(const void *start, size_t size, struct caller caller)
{
	publish(RANGE_UNMAP_BEGIN, start, size, caller);
	publish(RANGE_UNMAP_COMMIT, start, size, caller);
}

/* A memfd, POSIX shared memory or /dev/zero. Any other file with a name is no memory, even on a tmpfs. */
NOINLINE static bool is_shared_memory(int fd)
{
	enum { MEMORY_DEVICES = 1, ZERO_DEVICE = 5 };
	KEEP_ERRNO;
	struct stat file, folder;

	if (shim.must_not_inspect_sharing || !session_is_recording() ||
	    syscall(SYS_newfstatat, fd, "", &file, AT_EMPTY_PATH) != 0)
		return false;
	if (S_ISCHR(file.st_mode))
		return file.st_rdev == makedev(MEMORY_DEVICES, ZERO_DEVICE);
	/* Only files in memory have seals. */
	return syscall(SYS_fcntl, fd, F_GET_SEALS) >= 0 &&
	       (file.st_nlink == 0 ||
	        (syscall(SYS_newfstatat, AT_FDCWD, "/dev/shm", &folder, 0) == 0 && folder.st_dev == file.st_dev));
}

ALWAYS_INLINE void *mapped(void *start, size_t size, int flags, int fd, struct caller caller)
{
	if (start == MAP_FAILED)
		return start;
	if (flags & MAP_FIXED) {
		producers_note_protection((uintptr_t)start, whole_pages(size));
		publish_unmapped(start, whole_pages(size), caller);
	}
	if (!shim.paused && (flags & MAP_ANONYMOUS || (flags & MAP_SHARED && is_shared_memory(fd))))
		publish(RANGE_MAP, start, size, caller);
	return start;
}

HOOK(HOOK_MEMORY, void *, mmap, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	session_start();
	return mapped(next_mmap(address, size, protection, flags, fd, offset), size, flags, fd, CALLER);
}

HOOK(HOOK_MEMORY, void *, mmap64, void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	session_start();
	return mapped(next_mmap64(address, size, protection, flags, fd, offset), size, flags, fd, CALLER);
}

HOOK(HOOK_MEMORY, int, munmap, void *start, size_t size)
{
	session_start();
	publish(RANGE_UNMAP_BEGIN, start, whole_pages(size), CALLER);

	producers_wait_for_frame_readers();
	int result = next_munmap(start, size);

	producers_note_protection((uintptr_t)start, whole_pages(size));
	publish(result == 0 ? RANGE_UNMAP_COMMIT : RANGE_UNMAP_CANCEL, start, size, CALLER);
	return result;
}

HOOK(HOOK_PROCESS, int, mprotect, void *start, size_t size, int protection)
{
	session_start();
	if (!(protection & PROT_READ))
		producers_note_protection((uintptr_t)start, whole_pages(size));
	return next_mprotect(start, size, protection);
}

HOOK(HOOK_MEMORY, void *, mremap, void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list more;

	va_start(more, flags);

	void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(more, void *) : NULL;

	va_end(more);
	session_start();
	publish(RANGE_UNMAP_BEGIN, old, whole_pages(old_size), CALLER);

	void *start = next_mremap(old, old_size, size, flags, target);

	if (start == MAP_FAILED)
		publish(RANGE_UNMAP_CANCEL, old, old_size, CALLER);
	else
		publish(flags & MREMAP_DONTUNMAP ? RANGE_COPY : RANGE_MOVE, start, size, CALLER);
	return start;
}

HOOK(HOOK_MEMORY, void *, shmat, int id, const void *address, int flags)
{
	struct shmid_ds segment;

	session_start();
	void *start = next_shmat(id, address, flags);
	KEEP_ERRNO;

	if (start != (void *)-1 && !shim.paused && !shim.must_not_inspect_sharing && session_is_recording() &&
	    syscall(SYS_shmctl, id, IPC_STAT, &segment) == 0)
		publish(RANGE_MAP, start, segment.shm_segsz, CALLER);
	return start;
}

HOOK(HOOK_MEMORY, int, shmdt, const void *start)
{
	session_start();
	publish(RANGE_DETACH_BEGIN, start, 0, CALLER);
	int result = next_shmdt(start);

	publish(result == 0 ? RANGE_UNMAP_COMMIT : RANGE_UNMAP_CANCEL, start, 0, CALLER);
	return result;
}

static void break_moved(const char *from, const char *to, struct caller caller)
{
	kernel_traffic_accept_break();
	if (to > from && !shim.paused)
		publish(RANGE_MAP, from, to - from, caller);
	else if (to < from)
		publish_unmapped(to, from - to, caller);
}

HOOK(HOOK_MEMORY, void *, sbrk, intptr_t increment)
{
	session_start();

	char *before = next_sbrk(increment);

	if (before != (char *)-1 && increment != 0)
		break_moved(before, before + increment, CALLER);
	return before;
}

HOOK(HOOK_MEMORY, int, brk, void *end)
{
	session_start();

	const char *before = next_sbrk(0);
	int result = next_brk(end);

	if (result == 0)
		break_moved(before, __curbrk, CALLER);
	return result;
}

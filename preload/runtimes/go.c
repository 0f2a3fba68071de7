#include "preload/runtimes/go.h"

#include "preload/linkage.h"
#include "preload/system.h"

_Atomic shim_module_id go_module;

static struct code_range go_code;

void go_notice_module(const struct elf_image *image, shim_module_id id)
{
	if (go_module || !elf_image_find(image, "_cgo_topofstack"))
		return;
	go_code = (struct code_range){ image->elf.start, image->elf.end - image->elf.start };
	go_module = id;
}

/* Go never unmaps a goroutine's stack, so the kernel's answer lasts. */
static bool can_read(uint64_t *readable_pages, uintptr_t address)
{
	uint64_t *slot = &readable_pages[hash_word(0, address / STACK_PAGE_BYTES) % GO_PAGE_SLOTS];

	if (*slot != ~(address / STACK_PAGE_BYTES)) {
		KEEP_ERRNO;

		if (!system_is_readable(address))
			return false;
		*slot = ~(address / STACK_PAGE_BYTES);
	}
	return true;
}

uint32_t go_list_callers(struct go_thread *thread, const struct known_frame *outermost)
{
	uint32_t count = 0;

	for (uintptr_t fp = outermost->fp, inner = 0; count < LENGTH(thread->callers) && fp > inner &&
	                                              fp % sizeof(fp) == 0 && can_read(thread->readable_pages, fp) &&
	                                              can_read(thread->readable_pages, fp + sizeof(fp));) {
		const uint64_t *frame = (const uint64_t *)fp;

		if (!code_range_holds(go_code, frame[1]))
			break;
		thread->callers[count++] = frame[1];
		inner = fp;
		fp = frame[0];
	}
	return count;
}

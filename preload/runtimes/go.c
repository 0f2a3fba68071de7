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

bool go_hides_callers(uintptr_t address)
{
	return GO_REPLACES_FRAME_POINTER && go_module && code_range_holds(go_code, address);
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

static uint64_t word_or_zero(struct go_thread *thread, uintptr_t address)
{
	bool is_readable = address % sizeof(uint64_t) == 0 && can_read(thread->readable_pages, address);

	return is_readable ? *(const uint64_t *)address : 0;
}

/*
 * At its new SP, asmcgocall has noted the goroutine and how deep its stack was; or, if it stayed on its stack, 0 and
 * the old SP. Go keeps a frame record one word below the SP.
 */
static uintptr_t frame_pointer_before_switch(struct go_thread *thread, uintptr_t sp)
{
	enum { NOTE_BYTES = 16, STACK_TOP_IN_GOROUTINE = 8, MAX_STACK_BYTES = 1 << 30 };
	uint64_t goroutine = word_or_zero(thread, sp), depth = word_or_zero(thread, sp + sizeof(uint64_t));

	if (goroutine == 0 || depth == 0 || depth > MAX_STACK_BYTES)
		return depth == sp + NOTE_BYTES ? depth - sizeof(uint64_t) : 0;

	uint64_t top = word_or_zero(thread, goroutine + STACK_TOP_IN_GOROUTINE);

	return top > depth ? top - depth - sizeof(uint64_t) : 0;
}

uint32_t go_list_callers(struct go_thread *thread, const struct known_frame *outermost)
{
	uintptr_t fp = GO_REPLACES_FRAME_POINTER ? frame_pointer_before_switch(thread, outermost->sp) : outermost->fp;
	uint32_t count = 0;

	for (uintptr_t inner = 0; count < LENGTH(thread->callers) && fp > inner;) {
		uint64_t return_address = word_or_zero(thread, fp + sizeof(fp));

		if (!code_range_holds(go_code, return_address))
			break;
		thread->callers[count++] = return_address;
		inner = fp;
		fp = word_or_zero(thread, fp);
	}
	return count;
}

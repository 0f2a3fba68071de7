#include "preload/unwind/thread_stack.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/arch/cpu.h"

enum {
	MIN_STACK_BYTES = 16 << 10,
	MAX_MAIN_STACK_BYTES = 1 << 30,
	USUAL_MAIN_STACK_BYTES = 8 << 20,
};

extern long *__libc_stack_end;

static struct thread_stack main_stack;

void thread_stack_prepare(void)
{
	struct rlimit limit = { .rlim_cur = USUAL_MAIN_STACK_BYTES };
	uintptr_t end = ((uintptr_t)__libc_stack_end | (getpagesize() - 1)) + 1;

	syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	main_stack.size = MIN(MIN(limit.rlim_cur, MAX_MAIN_STACK_BYTES), end) & -(uintptr_t)getpagesize();
	main_stack.start = end - main_stack.size;
}

/*
 * pthread_getattr_np() allocates, locks and makes system calls. What it reads is a start and a size, late in the
 * thread's descriptor, which itself lies near the top of that range. So the descriptor is searched for such a
 * pair. The main thread has the end of its stack in place of the size.
 */
struct thread_stack thread_stack_find(void)
{
	uintptr_t self = (uintptr_t)pthread_self();
	const uintptr_t *words = (const uintptr_t *)self;

	for (size_t i = THREAD_DESCRIPTOR_WORDS - 1; i > 0 && words[i] != (uintptr_t)__libc_stack_end; i--) {
		uintptr_t start = words[i - 1], size = words[i];

		if (start >= MIN_STACK_BYTES && start < self && size >= MIN_STACK_BYTES &&
		    size - (self - start) < MAX_BYTES_ABOVE_DESCRIPTOR) {
			return (struct thread_stack){ start, self - start };
		}
	}
	return main_stack;
}

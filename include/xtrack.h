/*
 * Lets a program tell xtrack about its own pool allocator, pause the recording, and set marks. There is nothing to
 * link: without xtrack each call is one untaken branch. With XTRACK_DISABLE defined it is nothing at all.
 * For C99 and C++. See xtrack(3).
 */
#ifndef XTRACK_H
#define XTRACK_H

#include <stddef.h>

#if defined(XTRACK_DISABLE) || !defined(__GNUC__) || !defined(__linux__)

#define XTRACK_CALL_(function, arguments) ((void)(0 ? function arguments : (void)0))
#define XTRACK_DECLARE_(function, parameters) void function parameters

#elif defined(__PIC__)

#if defined(__x86_64__) && defined(__LP64__)
#define XTRACK_LOAD_(name) "{movq " name "@GOTPCREL(%%rip), %0|mov %0, [rip + " name "@GOTPCREL]}"
#elif defined(__aarch64__) && defined(__LP64__)
#define XTRACK_LOAD_(name) "adrp %0, :got:" name "\n\tldr %0, [%0, :got_lo12:" name "]"
#endif

#ifdef XTRACK_LOAD_
/* A compiler would read the address once for a whole loop, but an attach may set it while that is running. */
#define XTRACK_CALL_(function, arguments)                                                                              \
	__extension__({                                                                                                \
		__typeof__(function) *xtrack_function_;                                                                \
		__asm__ __volatile__(".weak " #function "\n\t" XTRACK_LOAD_(#function) : "=r"(xtrack_function_));      \
		__builtin_expect(xtrack_function_ != 0, 0) ? xtrack_function_ arguments : (void)0;                     \
	})
#else
#define XTRACK_CALL_(function, arguments) (__builtin_expect(function != 0, 0) ? function arguments : (void)0)
#endif
#define XTRACK_DECLARE_(function, parameters) __attribute__((weak, visibility("default"))) void function parameters

#else

/*
 * In code that is not position-independent the linker settles weak symbols, so each is looked up on first use. Before
 * glibc 2.34 that takes -ldl.
 */
#include <dlfcn.h>
#include <errno.h>

static inline void *xtrack_find_(void **found, const char *name)
{
	void *function = __atomic_load_n(found, __ATOMIC_RELAXED);

	if (!function) {
		int xtrack_errno_ = errno;

		function = dlsym(NULL, name);
		if (!function) {
			dlerror();
			function = (void *)found;
		}
		errno = xtrack_errno_;
		__atomic_store_n(found, function, __ATOMIC_RELAXED);
	}
	return function == (void *)found ? NULL : function;
}

#define XTRACK_CALL_(function, arguments)                                                                              \
	__extension__({                                                                                                \
		static void *xtrack_found_;                                                                            \
		__typeof__(function) *xtrack_function_ =                                                               \
			(__typeof__(function) *)xtrack_find_(&xtrack_found_, #function);                               \
		xtrack_function_ ? xtrack_function_ arguments : (void)0;                                               \
	})
#define XTRACK_DECLARE_(function, parameters) void function parameters

#endif

#ifdef __cplusplus
extern "C" {
#endif

XTRACK_DECLARE_(xtrack_api_alloc, (void *block, size_t size));
XTRACK_DECLARE_(xtrack_api_realloc, (void *old_block, size_t size, void *block));
XTRACK_DECLARE_(xtrack_api_free, (void *block));
XTRACK_DECLARE_(xtrack_api_pause, (void));
XTRACK_DECLARE_(xtrack_api_resume, (void));
XTRACK_DECLARE_(xtrack_api_mark, (const char *name));

#ifdef __cplusplus
}
#endif

/* Arguments are evaluated only while xtrack is there. Report a block after allocating it and before freeing it. */
#define xtrack_report_alloc(block, size) XTRACK_CALL_(xtrack_api_alloc, (block, size))
#define xtrack_report_realloc(old_block, size, block) XTRACK_CALL_(xtrack_api_realloc, (old_block, size, block))
#define xtrack_report_free(block) XTRACK_CALL_(xtrack_api_free, (block))

/* For the whole process. While paused, allocations are left out but frees still count, so no false leak appears. */
#define xtrack_pause() XTRACK_CALL_(xtrack_api_pause, ())
#define xtrack_resume() XTRACK_CALL_(xtrack_api_resume, ())

/* A named moment, for xtrack_print's --from and --to. */
#define xtrack_mark(name) XTRACK_CALL_(xtrack_api_mark, (name))

#endif

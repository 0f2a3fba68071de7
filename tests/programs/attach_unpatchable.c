/* An allocator that passes calls on to glibc's. The function that UNPATCHABLE names has code that allows no patch. */
#include <stddef.h>

#define TEXT(word) #word
#define EXPANDED_TEXT(word) TEXT(word)
#define NAME EXPANDED_TEXT(UNPATCHABLE)

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}

#ifdef __x86_64__
__asm__(".text; .globl " NAME "; .type " NAME ", @function\n" NAME ": cld; jmp __libc_" NAME "@PLT\n"
        ".size " NAME ", . - " NAME);
#elif defined(__aarch64__)
/* It starts with a load that begins an exclusive access. */
__asm__(".text; .globl " NAME "; .type " NAME ", %function\n" NAME ": hint #34; ldxr x9, [sp]; clrex; b __libc_" NAME
        "\n"
        ".size " NAME ", . - " NAME);
#endif

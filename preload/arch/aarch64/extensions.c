/* Instructions that only some CPUs have. They are spelled as numbers, so that any assembler takes them. */
#include <sys/auxv.h>

#include "preload/arch/cpu.h"

enum { HAS_MEMORY_TAGGING = 1 << 18, DWARF_VECTOR_WORDS = 46 };

COLD const void *cpu_load_memory_tag(const void *pointer)
{
	if (!(getauxval(AT_HWCAP2) & HAS_MEMORY_TAGGING))
		return pointer;

	register const void *tagged __asm__("x0") = pointer;

	__asm__ volatile(".inst 0xd9600000" : "+r"(tagged) : : "memory"); /* ldg x0, [x0] */
	return tagged;
}

/* The size of a frame with SVE values depends on the length of the vectors. */
bool cpu_read_other_register(uint64_t number, uint64_t *value)
{
	if (number != DWARF_VECTOR_WORDS || !(getauxval(AT_HWCAP) & HWCAP_SVE))
		return false;

	register uint64_t words __asm__("x0");

	__asm__ volatile(".inst 0x04e0e3e0" : "=r"(words)); /* cntd x0 */
	*value = words;
	return true;
}

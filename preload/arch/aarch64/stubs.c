/* Entries of the PLT, and veneers for far calls: they compute an address in x16 and x17, and branch there. */
#include "preload/arch/cpu.h"

enum { MAX_STUB_INSTRUCTIONS = 6 };

static bool prepares_branch(uint32_t instruction)
{
	return (instruction & 0x9f00001e) == 0x90000010 || /* adrp */
	       (instruction & 0xffc003de) == 0xf9400210 || /* ldr */
	       (instruction & 0xffc003de) == 0x91000210 || /* add */
	       (instruction & 0xfffff01f) == 0xd503201f;   /* bti, autia1716 and other hints */
}

bool cpu_is_in_stub(uintptr_t code, uintptr_t start, uintptr_t end)
{
	const uint32_t pushes_for_lazy_binding = 0xa9bf7bf0, *first = (const uint32_t *)code, *last = first;

	if (code % sizeof(*first) != 0 || code - start >= end - start || end - code < sizeof(*first))
		return false;
	while (prepares_branch(*last) && last - first < MAX_STUB_INSTRUCTIONS && (uintptr_t)(last + 2) <= end)
		last++;
	while ((uintptr_t)(first - 1) >= start && last - first < MAX_STUB_INSTRUCTIONS && prepares_branch(first[-1]))
		first--;
	return (*last & 0xffffffdf) == 0xd61f0200 && /* br */
	       ((uintptr_t)(first - 1) < start || first[-1] != pushes_for_lazy_binding);
}

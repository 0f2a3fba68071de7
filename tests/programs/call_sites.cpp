// Prints the address of each call to report(), as the recorder would store it. Built twice: with -DLIBRARY and without.
#include <link.h>
#include <stdio.h>

#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

void report(const char *label);
void from_library();

namespace store
{
struct Shelf {
	static INLINE void put(const char *label)
	{
		report(label); // put
		asm volatile("");
	}
};
} // namespace store

#ifdef LIBRARY

static int first_base(dl_phdr_info *module, size_t, void *base)
{
	*static_cast<size_t *>(base) = module->dlpi_addr;
	return 1;
}

NOINLINE void report(const char *label)
{
	size_t base = 0;

	dl_iterate_phdr(first_base, &base);
	printf("%s %zx\n", label, reinterpret_cast<size_t>(__builtin_return_address(0)) - 1 - base);
}

NOINLINE void from_library()
{
	store::Shelf::put("library"); // from_library
}

#else

namespace store
{
namespace
{
INLINE void hidden()
{
	Shelf::put("nested"); // hidden
}
} // namespace

static NOINLINE void local(int count)
{
	while (count-- > 0)
		hidden(); // local
}

NOINLINE void closures()
{
	// clang-format off
	auto merged = []() __attribute__((always_inline)) { Shelf::put("merged"); }; // merged
	auto apart = []() NOINLINE { Shelf::put("apart"); }; // apart
	// clang-format on

	merged(); // closures
	apart();
}
} // namespace store

// With --gc-sections its debug information is moved to address 0, from where it reaches over the code that is kept.
void discarded()
{
	asm volatile(".skip 8192");
	report("never");
	asm volatile(".skip 8192");
}

int main(int argc, char **)
{
	store::local(argc);
	store::closures();
	from_library();
	return 0;
}

#endif

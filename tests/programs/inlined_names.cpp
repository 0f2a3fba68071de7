// Allocates in each kind of function that GCC gives no linkage name. With -DEDITED all of its lines move.
#include <stdlib.h>

#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#ifdef EDITED
#line 500
#endif

void *volatile kept;

extern "C" INLINE void c_inner()
{
	kept = malloc(1);
}

static INLINE void c_middle()
{
	c_inner();
	kept = malloc(2);
}

namespace shop
{
static INLINE void count_stock()
{
	c_middle();
	kept = malloc(3);
}

namespace
{
struct Crate {
	INLINE void fill()
	{
		kept = malloc(4);
	}

	template <class Item> INLINE void pack(Item)
	{
		kept = malloc(sizeof(Item));
	}
};

NOINLINE void load_crate()
{
	Crate().fill();
	Crate().pack('x');
	Crate().pack(1L);
	count_stock();
}
} // namespace

NOINLINE void open_doors()
{
	// clang-format off
	[]() __attribute__((always_inline)) { kept = malloc(5); }();
	// clang-format on
	load_crate();
}
} // namespace shop

int main()
{
	// clang-format off
	[]() __attribute__((always_inline)) { kept = malloc(6); }();
	// clang-format on
	shop::open_doors();
	c_middle();
}

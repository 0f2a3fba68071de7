#include "preload/runtimes/python_layout.h"

#include <string.h>

/* clang-format off */
static const struct python_layout layouts[] = {
	/*                                  state       cframe     frame                     code                    string */
	{ 9,  false, ANCHOR_NONE,        1, { 24, 0 },  { 0, 0 },  { 24, 32, 104, 0, 0 },  { 104, 112, 0, 0 },     { 48, 72, 2 } },
	{ 10, false, ANCHOR_OWN_CFRAME,  2, { 24, 48 }, { 0, 8 },  { 24, 32, 96, 0, 0 },   { 104, 112, 0, 0 },     { 48, 72, 2 } },
	{ 11, false, ANCHOR_CFRAME,      0, { 0, 56 },  { 8, 16 }, { 48, 32, 56, 68, 0 },  { 112, 128, 184, 0 },   { 48, 72, 2 } },
	{ 12, false, ANCHOR_ENTRY_FRAME, 0, { 0, 56 },  { 0, 0 },  { 8, 0, 56, 70, 0 },    { 112, 128, 192, 0 },   { 40, 56, 2 } },
	{ 13, false, ANCHOR_ENTRY_FRAME, 0, { 72, 0 },  { 0, 0 },  { 8, 0, 56, 70, 0 },    { 112, 128, 200, 0 },   { 40, 56, 2 } },
	{ 13, true,  ANCHOR_ENTRY_FRAME, 0, { 72, 0 },  { 0, 0 },  { 8, 0, 56, 70, 0 },    { 128, 144, 216, 0 },   { 56, 72, 2 } },
	{ 14, false, ANCHOR_ENTRY_FRAME, 0, { 72, 0 },  { 0, 0 },  { 8, 0, 56, 74, 0 },    { 112, 128, 208, 0 },   { 40, 56, 2 } },
	{ 14, true,  ANCHOR_ENTRY_FRAME, 0, { 72, 0 },  { 0, 0 },  { 8, 0, 56, 78, 72 },   { 128, 144, 232, 224 }, { 56, 72, 8 } },
};
/* clang-format on */

bool python_is_free_threaded(const struct elf_image *interpreter)
{
	const struct {
		char cookie[8];
		uint64_t version, is_free_threaded;
	} *offsets = elf_image_address(interpreter, "_PyRuntime");

	return offsets && memcmp(offsets->cookie, "xdebugpy", sizeof(offsets->cookie)) == 0 &&
	       offsets->is_free_threaded;
}

/* 0 for what is not a release of Python 3 from 3.9 on, or a candidate for one. */
static unsigned minor_version(const struct elf_image *interpreter)
{
	enum { RELEASE_CANDIDATE = 0xc };
	const unsigned long *version = elf_image_address(interpreter, "Py_Version");

	if (version)
		return *version >> 24 == 3 && (*version >> 4 & 0xf) >= RELEASE_CANDIDATE ? *version >> 16 & 0xff : 0;
	/* These two do not export their version, but each brought a function. */
	if (elf_image_find(interpreter, "PyGC_Enable"))
		return 10;
	return elf_image_find(interpreter, "PyFrame_GetBack") ? 9 : 0;
}

const struct python_layout *python_layout_of(const struct elf_image *interpreter)
{
	unsigned minor = minor_version(interpreter);
	bool is_free_threaded = python_is_free_threaded(interpreter);

	for (const struct python_layout *layout = layouts; layout < layouts + LENGTH(layouts); layout++)
		if (layout->minor == minor && layout->is_free_threaded == is_free_threaded)
			return layout;
	return NULL;
}

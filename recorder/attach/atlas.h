/* What is where in the target: its first modules, its main stack, its free addresses, and a shim if it has one. */
#pragma once
#include "recorder/attach/image.h"

struct free_area {
	struct span span;
	bool is_below_main_stack;
};

struct libc_entries {
	uint64_t system_call;   /* code that makes a system call, then returns */
	uint64_t signal_return; /* code that calls rt_sigreturn */
	uint64_t anchor;        /* see ANCHOR_SYMBOL */
};

struct atlas {
	const struct target *target;
	/* In the loader's order, from the executable to libc. These came with the program, and are never unloaded. */
	VEC(struct image) modules;
	struct image loader;
	struct span main_stack;
	VEC(struct free_area) free_areas;
	struct libc_entries libc;
	uint64_t shim_entry; /* 0 if it has no shim */
	struct span shim_code;
	bool is_ready; /* false while the loader is still starting the program */
};

/* Refuses a program that the shim cannot run in. Free the atlas either way. */
bool atlas_read(struct atlas *atlas, const struct target *target, struct xt_error *err);
void atlas_free(struct atlas *atlas);

/* Whether another attach has installed a shim since the atlas was read. */
bool atlas_has_new_shim(const struct atlas *atlas);

/* The address of one of glibc's variables, or 0. The executable may hold it. */
uint64_t atlas_variable(const struct atlas *atlas, const char *name);

static inline const struct image *atlas_libc(const struct atlas *atlas)
{
	return vec_last(&atlas->modules);
}

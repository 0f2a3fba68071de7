/* The target's address space: its first modules, its main stack, its free ranges, and a shim if it has one. */
#pragma once
#include "recorder/attach/image.h"

struct free_area {
	struct address_range range;
	bool is_below_main_stack;
};

struct libc_entries {
	uint64_t system_call;   /* code that makes a system call, then returns */
	uint64_t signal_return; /* code that calls rt_sigreturn */
	uint64_t setup_pointer; /* see SETUP_POINTER_SYMBOL */
};

struct target_map {
	const struct target *target;
	/* In the loader's order, from the executable to libc. These came with the program, and are never unloaded. */
	VEC(struct image) modules;
	struct image loader, vdso;
	struct address_range main_stack;
	VEC(struct free_area) free_areas;
	struct libc_entries libc;
	uint64_t shim_entry; /* 0 if it has no shim */
	struct address_range shim_code;
	bool is_ready; /* false while the loader is still starting the program */
};

/* Refuses a program that the shim cannot run in. Free the map either way. */
bool target_map_read(struct target_map *map, const struct target *target, struct xt_error *err);
void target_map_free(struct target_map *map);

/* Whether another attach has installed a shim since the map was read. */
bool target_map_has_new_shim(const struct target_map *map);

/* The address of one of glibc's variables, or 0. The executable may hold it. */
uint64_t target_map_variable(const struct target_map *map, const char *name);

static inline const struct image *target_map_libc(const struct target_map *map)
{
	return vec_last(&map->modules);
}

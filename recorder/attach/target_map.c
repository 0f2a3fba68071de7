#include "recorder/attach/target_map.h"

#include <link.h>
#include <string.h>

#include "common/base/procfs.h"
#include "common/protocol/attach_arguments.h"
#include "common/protocol/attach_setup.h"
#include "recorder/attach/arch/cpu.h"

enum { MAX_LOADED_OBJECTS = 1 << 16 };

typedef VEC(struct image) image_list;

uint64_t target_map_variable(const struct target_map *map, const char *name)
{
	return image_symbol(&map->modules.items[0], name).st_value   ?:
	       image_symbol(target_map_libc(map), name).st_value          ?:
	       image_symbol(&map->loader, name).st_value;
}

/* Some linkers start a small object's code in the file's first page, so that offset 0 is mapped twice. */
static bool continues_object(const struct procfs_mapping *header, const struct procfs_mapping *mapping)
{
	return header->start && header->inode == mapping->inode && mapping->permissions[2] == 'x';
}

static bool read_mappings(struct target_map *map, image_list *images, bool *is_musl, struct xt_error *err)
{
	struct maps_reader reader;
	struct procfs_mapping mapping, header = { 0 };
	struct image image;
	uint64_t previous_end = 0;

	if (!maps_open(&reader, map->target->pid, "maps"))
		return failure(err, "cannot read its memory map: %m");
	for (; maps_next(&reader, &mapping); previous_end = mapping.end) {
		bool is_main_stack = strcmp(mapping.path, "[stack]") == 0;

		if (mapping.offset == 0 && mapping.inode && !continues_object(&header, &mapping))
			header = mapping;
		if (continues_object(&header, &mapping)) {
			if (image_read(&image, map->target, header.start))
				vec_push(images, image);
			*is_musl |= strstr(mapping.path, "musl") != NULL;
			header.start = 0;
		}
		if (strcmp(mapping.path, "[vdso]") == 0)
			image_read(&map->vdso, map->target, mapping.start);
		if (is_main_stack)
			map->main_stack = (struct address_range){ mapping.start, mapping.end };
		if (previous_end < mapping.start && strcmp(mapping.path, "[vsyscall]") != 0)
			vec_push(&map->free_areas,
			         (struct free_area){ { previous_end, mapping.start }, is_main_stack });
	}
	return maps_close(&reader) || failure(err, "cannot read its memory map: %m");
}

/* The mappings do not show an object whose code was moved to huge pages, yet its malloc must not be overlooked. */
static bool find_image(const struct target_map *map, const image_list *images, const struct link_map *link,
                       struct image *found)
{
	vec_for(image, images) {
		if (image->elf.dynamic == (uint64_t)link->l_ld) {
			*found = *image;
			return true;
		}
	}
	return image_read(found, map->target, link->l_addr) && found->elf.dynamic == (uint64_t)link->l_ld &&
	       image_symbol(found, "malloc").st_value;
}

/* There may be copies from dlmopen. The loader's state starts with the list of the program's own namespace. */
static bool list_modules(struct target_map *map, const image_list *images, uint64_t loader_state)
{
	struct link_map link = { 0 };
	struct image image;

	if (!target_read(map->target, loader_state, &link.l_next, sizeof(link.l_next)))
		return false;
	for (size_t i = 0; i < MAX_LOADED_OBJECTS && link.l_next; i++) {
		if (!target_read(map->target, (uint64_t)link.l_next, &link, sizeof(link)))
			break;
		/* The executable keeps its place in any case. */
		if (!find_image(map, images, &link, &image) && i > 0)
			continue;
		vec_push(&map->modules, image);
		if (image_symbol(&image, "gnu_get_libc_version").st_value)
			return true;
	}
	return false;
}

/* Whether libc is relocated. A later dlopen also makes the list inconsistent, but by then libc has set `environ`. */
static bool has_started(const struct target_map *map)
{
	struct r_debug debug;
	uint64_t variables;

	return (target_read(map->target, target_map_variable(map, "__environ"), &variables, sizeof(variables)) &&
	        variables) ||
	       (target_read(map->target, image_symbol(&map->loader, "_r_debug").st_value, &debug, sizeof(debug)) &&
	        debug.r_map && debug.r_state == RT_CONSISTENT);
}

static uint64_t read_setup_pointer(const struct target_map *map)
{
	uint64_t setup;

	return target_read(map->target, map->libc.setup_pointer, &setup, sizeof(setup)) ? setup : 0;
}

bool target_map_has_new_shim(const struct target_map *map)
{
	return !map->shim_entry && read_setup_pointer(map);
}

static bool find_shim(struct target_map *map, struct xt_error *err)
{
	uint64_t address = read_setup_pointer(map);
	struct attach_setup setup;

	vec_for(module, &map->modules) {
		map->shim_entry = image_symbol(module, ATTACH_ENTRY_SYMBOL).st_value;
		map->shim_code = module->code;
		if (map->shim_entry)
			return true;
	}
	if (!address)
		return true;
	if (!target_read(map->target, address, &setup, offsetof(struct attach_setup, setup_pointer)) ||
	    setup.mark != SETUP_MARK) {
		map->libc.setup_pointer = 0;
		return failure(err, "it uses the C library's variable `" SETUP_POINTER_SYMBOL
		                    "`; start it under xtrack instead");
	}
	map->shim_entry = setup.entry;
	map->shim_code = (struct address_range){ setup.trampolines, address };
	return true;
}

static bool read_libc(struct target_map *map, struct xt_error *err)
{
	const struct image *libc = target_map_libc(map);

	/* This came with 2.28. */
	if (!image_symbol(libc, "fcntl64").st_value)
		return failure(err, "its glibc is older than 2.28, which xtrack needs");
	map->libc = (struct libc_entries){ .system_call = libc_code_system_call(libc),
		                           .signal_return = libc_code_signal_return(libc, &map->vdso),
		                           .setup_pointer = image_symbol(libc, SETUP_POINTER_SYMBOL).st_value };
	if (!map->libc.system_call || !map->libc.signal_return || !map->libc.setup_pointer)
		return failure(err, "its C library lacks code that attaching needs");
	map->is_ready = find_shim(map, err);
	return map->is_ready;
}

static bool read_modules(struct target_map *map, const image_list *images, bool is_musl, struct xt_error *err)
{
	uint64_t loader_state = 0;

	vec_for(image, images) {
		if (image_symbol(image, FORMER_ATTACH_SYMBOL).st_value)
			return failure(err, OTHER_RELEASE_MESSAGE);
		if (!loader_state && (loader_state = image_symbol(image, "_rtld_global").st_value))
			map->loader = *image;
	}
	if (loader_state)
		return !list_modules(map, images, loader_state) || !has_started(map) || read_libc(map, err);
	if (!map->target->has_interpreter)
		return failure(err, "it is statically linked, so it cannot load xtrack's library");
	return failure(err, "it uses %s, and xtrack needs glibc", is_musl ? "musl" : "musl or another C library");
}

bool target_map_read(struct target_map *map, const struct target *target, struct xt_error *err)
{
	AUTO_FREE image_list images = { 0 };
	bool is_musl = false;

	*map = (struct target_map){ .target = target };
	return read_mappings(map, &images, &is_musl, err) && read_modules(map, &images, is_musl, err);
}

void target_map_free(struct target_map *map)
{
	vec_free(&map->modules);
	vec_free(&map->free_areas);
}

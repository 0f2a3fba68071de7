#include "recorder/attach/atlas.h"

#include <link.h>
#include <string.h>

#include "common/base/procfs.h"
#include "common/protocol/attach_orders.h"
#include "common/protocol/attach_setup.h"
#include "recorder/attach/libc_code.h"

enum { MAX_LOADED_OBJECTS = 1 << 16 };

typedef VEC(struct image) image_list;

uint64_t atlas_variable(const struct atlas *atlas, const char *name)
{
	return image_symbol(&atlas->modules.items[0], name).st_value   ?:
	       image_symbol(atlas_libc(atlas), name).st_value          ?:
	       image_symbol(&atlas->loader, name).st_value;
}

/* Some linkers start a small object's code in the file's first page, so that offset 0 is mapped twice. */
static bool continues_object(const struct procfs_mapping *header, const struct procfs_mapping *mapping)
{
	return header->start && header->inode == mapping->inode && mapping->permissions[2] == 'x';
}

static bool read_mappings(struct atlas *atlas, image_list *images, bool *is_musl, struct xt_error *err)
{
	struct maps_reader reader;
	struct procfs_mapping mapping, header = { 0 };
	struct image image;
	uint64_t previous_end = 0;

	if (!maps_open(&reader, atlas->target->pid, "maps"))
		return failure(err, "cannot read its memory map: %m");
	for (; maps_next(&reader, &mapping); previous_end = mapping.end) {
		bool is_main_stack = strcmp(mapping.path, "[stack]") == 0;

		if (mapping.offset == 0 && mapping.inode && !continues_object(&header, &mapping))
			header = mapping;
		if (continues_object(&header, &mapping)) {
			if (image_read(&image, atlas->target, header.start))
				vec_push(images, image);
			*is_musl |= strstr(mapping.path, "musl") != NULL;
			header.start = 0;
		}
		if (is_main_stack)
			atlas->main_stack = (struct span){ mapping.start, mapping.end };
		if (previous_end < mapping.start && strcmp(mapping.path, "[vsyscall]") != 0)
			vec_push(&atlas->free_areas,
			         (struct free_area){ { previous_end, mapping.start }, is_main_stack });
	}
	return maps_close(&reader) || failure(err, "cannot read its memory map: %m");
}

/* The mappings do not show an object whose code was moved to huge pages, yet its malloc must not be overlooked. */
static bool find_image(const struct atlas *atlas, const image_list *images, const struct link_map *link,
                       struct image *found)
{
	vec_for(image, images) {
		if (image->dynamic == (uint64_t)link->l_ld) {
			*found = *image;
			return true;
		}
	}
	return image_read(found, atlas->target, link->l_addr) && found->dynamic == (uint64_t)link->l_ld &&
	       image_symbol(found, "malloc").st_value;
}

/* There may be copies from dlmopen. The loader's state starts with the list of the program's own namespace. */
static bool list_modules(struct atlas *atlas, const image_list *images, uint64_t loader_state)
{
	struct link_map link = { 0 };
	struct image image;

	if (!target_read(atlas->target, loader_state, &link.l_next, sizeof(link.l_next)))
		return false;
	for (size_t i = 0; i < MAX_LOADED_OBJECTS && link.l_next; i++) {
		if (!target_read(atlas->target, (uint64_t)link.l_next, &link, sizeof(link)))
			break;
		/* The executable keeps its place in any case. */
		if (!find_image(atlas, images, &link, &image) && i > 0)
			continue;
		vec_push(&atlas->modules, image);
		if (image_symbol(&image, "gnu_get_libc_version").st_value)
			return true;
	}
	return false;
}

/* Whether libc is relocated. A later dlopen also makes the list inconsistent, but by then libc has set `environ`. */
static bool has_started(const struct atlas *atlas)
{
	struct r_debug debug;
	uint64_t variables;

	return (target_read(atlas->target, atlas_variable(atlas, "__environ"), &variables, sizeof(variables)) &&
	        variables) ||
	       (target_read(atlas->target, image_symbol(&atlas->loader, "_r_debug").st_value, &debug, sizeof(debug)) &&
	        debug.r_map && debug.r_state == RT_CONSISTENT);
}

static uint64_t read_anchor(const struct atlas *atlas)
{
	uint64_t setup;

	return target_read(atlas->target, atlas->libc.anchor, &setup, sizeof(setup)) ? setup : 0;
}

bool atlas_has_new_shim(const struct atlas *atlas)
{
	return !atlas->shim_entry && read_anchor(atlas);
}

static bool find_shim(struct atlas *atlas, struct xt_error *err)
{
	uint64_t address = read_anchor(atlas);
	struct attach_setup setup;

	vec_for(module, &atlas->modules) {
		atlas->shim_entry = image_symbol(module, ATTACH_ENTRY_SYMBOL).st_value;
		atlas->shim_code = module->code;
		if (atlas->shim_entry)
			return true;
	}
	if (!address)
		return true;
	if (!target_read(atlas->target, address, &setup, offsetof(struct attach_setup, anchor)) ||
	    setup.mark != SETUP_MARK) {
		atlas->libc.anchor = 0;
		return failure(err,
		               "it uses the C library's variable `" ANCHOR_SYMBOL "`; start it under xtrack instead");
	}
	atlas->shim_entry = setup.entry;
	atlas->shim_code = (struct span){ setup.trampolines, address };
	return true;
}

static bool read_libc(struct atlas *atlas, struct xt_error *err)
{
	const struct image *libc = atlas_libc(atlas);

	/* This came with 2.28. */
	if (!image_symbol(libc, "fcntl64").st_value)
		return failure(err, "its glibc is older than 2.28, which xtrack needs");
	atlas->libc = (struct libc_entries){ .system_call = libc_code_system_call(libc),
		                             .signal_return = libc_code_signal_return(libc),
		                             .anchor = image_symbol(libc, ANCHOR_SYMBOL).st_value };
	if (!atlas->libc.system_call || !atlas->libc.signal_return || !atlas->libc.anchor)
		return failure(err, "its C library lacks code that attaching needs");
	atlas->is_ready = find_shim(atlas, err);
	return atlas->is_ready;
}

static bool read_modules(struct atlas *atlas, const image_list *images, bool is_musl, struct xt_error *err)
{
	uint64_t loader_state = 0;

	vec_for(image, images) {
		if (image_symbol(image, FORMER_ATTACH_SYMBOL).st_value)
			return failure(err, OTHER_RELEASE_MESSAGE);
		if (!loader_state && (loader_state = image_symbol(image, "_rtld_global").st_value))
			atlas->loader = *image;
	}
	if (loader_state)
		return !list_modules(atlas, images, loader_state) || !has_started(atlas) || read_libc(atlas, err);
	if (!atlas->target->has_interpreter)
		return failure(err, "it is statically linked, so it cannot load xtrack's library");
	return failure(err, "it uses %s, and xtrack needs glibc", is_musl ? "musl" : "musl or another C library");
}

bool atlas_read(struct atlas *atlas, const struct target *target, struct xt_error *err)
{
	image_list images = { 0 };
	bool is_musl = false;

	*atlas = (struct atlas){ .target = target };

	bool is_supported = read_mappings(atlas, &images, &is_musl, err) && read_modules(atlas, &images, is_musl, err);

	vec_free(&images);
	return is_supported;
}

void atlas_free(struct atlas *atlas)
{
	vec_free(&atlas->modules);
	vec_free(&atlas->free_areas);
}

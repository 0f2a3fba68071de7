/* The shim's part in patching a module's allocator: see linked_allocator.h. */
#pragma once
#include "preload/elf_image.h"
#include "preload/ring_writer.h"

/* Fills in what the record says about patches. */
void patch_area_describe(struct module_record *record, const struct link_map *map);

/* Maps an area for the module unless it has one, and offers it to the recorder. */
void patch_area_offer(const struct elf_image *image, shim_module_id id, struct ring_writer *writer, bool may_wait);

/* The module is gone. */
void patch_area_release(shim_module_id id);

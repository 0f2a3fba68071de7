/* What is where in the target: its objects, its stacks, and the parts of its C library that an injection uses. */
#pragma once
#include "recorder/inject/image.h"

struct writable_area {
	struct span span;
	bool is_main_stack, has_guard;
};

struct libc_entries {
	uint64_t dlopen, dlsym, dlerror, errno_location, pthread_setcancelstate;
	uint64_t malloc, free;     /* 0 unless libc's allocator is the only one */
	uint64_t errno_to_dlerror; /* the distance between a thread's errno and its dlerror state; 0 if unknown */
	uint64_t system_call;      /* code that makes a system call, then returns */
	uint64_t signal_return;    /* code that calls rt_sigreturn */
};

struct atlas {
	const struct target *target;
	VEC(struct image) images;
	VEC(struct writable_area) areas;
	spans allocator_code, locking_code; /* functions under which dlopen must not be called, by address */
	struct libc_entries libc;
	struct span loader_state;
	bool is_ready; /* false while the loader is still mapping the C library */
	bool has_shim;
};

/* Refuses a program into which the shim cannot be loaded. Free the atlas either way. */
bool atlas_read(struct atlas *atlas, const struct target *target, struct xt_error *err);
void atlas_free(struct atlas *atlas);

/* Both give NULL for an address that is in none. */
const struct image *atlas_image_at(const struct atlas *atlas, uint64_t code_address);
const struct writable_area *atlas_area_at(const struct atlas *atlas, uint64_t address);

bool atlas_has_role(const struct atlas *atlas, enum image_role role);
bool atlas_is_allocator_code(const struct atlas *atlas, uint64_t address);
bool atlas_is_locking_code(const struct atlas *atlas, uint64_t address);

/* Whether any thread holds one of the loader's locks at this moment. */
bool atlas_loader_is_busy(const struct atlas *atlas);

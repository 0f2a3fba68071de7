/*
 * libunwind's local mode is unsafe in another's process: it keeps a pipe open, calls dl_iterate_phdr, and in the global
 * scope takes over C++ exceptions. So it is loaded privately, and its remote interface is pointed at this very process.
 *
 * dwarf_search_unwind_table is exported but has no manual page. Every documented way to an .eh_frame takes the loader's
 * lock or calls malloc. If a version lacks it, the trace says that libunwind cannot be loaded.
 *
 * Its structures have changed under one soname, so the library may differ from the headers that this was built with.
 */
#include "preload/unwind/libunwind.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <libunwind.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "preload/glibc.h"
#include "preload/linkage.h"
#include "preload/system.h"
#if HAVE_CACHED_UNWINDER
#include "preload/unwind/cached/cfi.h"
#endif

#define TEXT(word) #word
#define EXPANDED_TEXT(word) TEXT(word)
#define LIBRARY_NAME "libunwind-" EXPANDED_TEXT(UNW_TARGET) ".so.8"
#define FIND(handle, field, function) (library.field = glibc.dlsym(handle, EXPANDED_TEXT(function)))

enum { MAX_SHIM_FRAMES = 16, CACHED_RULES = 1 << 14 };

static struct {
	__typeof__(unw_create_addr_space) *create_space;
	__typeof__(unw_set_caching_policy) *set_caching_policy;
	__typeof__(unw_set_cache_size) *set_cache_size;
	__typeof__(unw_flush_cache) *flush_cache;
	__typeof__(unw_init_local) *init_local;
	__typeof__(unw_init_remote) *init_remote;
	__typeof__(unw_step) *step;
	__typeof__(unw_get_reg) *get_register;
	__typeof__(unw_is_signal_frame) *is_signal_frame;
	int (*get_context)(ucontext_t *context);
	int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);
	bool has_load_offset;     /* in unw_dyn_info_t, from 1.6 on */
	bool knows_signed_frames; /* before 1.7 it takes their rules for those of SPARC's register windows */
} library;

union roomy_cursor {
	unw_cursor_t cursor;
	unw_word_t room[4096];
};

static _Atomic bool tried;
static const char *_Atomic problem;
static unw_addr_space_t _Atomic space;

/* One walk at a time, which keeps all this off the program's stacks. */
static struct {
	_Atomic uint32_t lock;
	pid_t holder_pid;
	uint64_t signals_at_fork;
	uint32_t seen_unloads;
	ucontext_t context;
	union roomy_cursor origin, current;
	struct code_range constant_segment; /* the last that was read */
	struct stack_memory *memory;
	bool lacked_rules;
	bool reads_kernels_frame; /* whose records libunwind searches, so its words must stay as they are */
	/* Set in place of `origin` and `memory` while a step is observed. */
	struct observed_step *observed;
	uint64_t observed_address;
	struct code_range observed_module;
} walk;

static bool can_follow(unw_word_t ip UNUSED)
{
	if (library.knows_signed_frames)
		return true;
#if HAVE_CACHED_UNWINDER
	struct cfi_row row;

	if (cfi_find_row(ip, &row) != CFI_FOUND || !row.is_signed)
		return true;
#endif
	problem = LIBRARY_NAME " is older than 1.8, and cannot follow signed return addresses";
	return false;
}

static int find_procedure(unw_addr_space_t in, unw_word_t ip, unw_proc_info_t *info, int need_rules, void *argument)
{
	const uint8_t *header = link_map_unwind_table_at(ip);
	enum { COUNT_AT = 8, TABLE_AT = 12, ENTRY_BYTES = 8, FIXED_WORDS = 6 };

	if (header && header[2] == DW_EH_PE_udata4 && header[3] == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
	    can_follow(ip)) {
		union {
			unw_dyn_info_t info;
			unw_word_t words[24];
		} table = { .words = { 0 } };
		unw_dyn_remote_table_info_t entries = {
			.segbase = (uintptr_t)header,
			.table_data = (uintptr_t)header + TABLE_AT,
			.table_len = *(const uint32_t *)(header + COUNT_AT) * ENTRY_BYTES / sizeof(unw_word_t),
		};

		table.info.start_ip = ip;
		table.info.end_ip = ip + 1;
		table.info.format = UNW_INFO_FORMAT_REMOTE_TABLE;
		memcpy(&table.words[FIXED_WORDS + library.has_load_offset], &entries, sizeof(entries));
		if (library.search_table(in, ip, &table.info, info, need_rules, argument) == 0)
			return 0;
	}
	/* After any other answer, libunwind would guess the caller. */
	walk.lacked_rules = true;
	return -UNW_ESTOPUNWIND;
}

static void release_procedure(unw_addr_space_t in UNUSED, unw_proc_info_t *info UNUSED, void *argument UNUSED)
{
}

static int find_dynamic_list(unw_addr_space_t in UNUSED, unw_word_t *list UNUSED, void *argument UNUSED)
{
	return -UNW_ENOINFO;
}

/* On AArch64, libunwind asks this in order to guess a caller once a rule has failed. */
static int find_name(unw_addr_space_t in UNUSED, unw_word_t ip UNUSED, char *name UNUSED, size_t size UNUSED,
                     unw_word_t *offset UNUSED, void *argument UNUSED)
{
	walk.lacked_rules = true;
	return -UNW_ENOINFO;
}

static int access_float_register(unw_addr_space_t in UNUSED, unw_regnum_t number UNUSED, unw_fpreg_t *value UNUSED,
                                 int write UNUSED, void *argument UNUSED)
{
	return -UNW_EBADREG;
}

/* Whatever lies in the module is an unwind table. All else is reached through a made-up register. */
static int observe_read(uint64_t address, unw_word_t *value)
{
	struct observed_step *step = walk.observed;

	if (code_range_holds(walk.observed_module, address)) {
		memcpy(value, (const void *)address, sizeof(*value));
		return 0;
	}
	if (step->read_count == LENGTH(step->read_addresses))
		return -UNW_EINVAL;
	*value = made_up_word(step->read_count);
	step->read_addresses[step->read_count++] = address;
	return 0;
}

static int access_memory(unw_addr_space_t in UNUSED, unw_word_t address, unw_word_t *value, int write,
                         void *argument UNUSED)
{
	uint64_t first = address & -sizeof(*value), last = (address + sizeof(*value) - 1) & -sizeof(*value);

	if (write)
		return -UNW_EINVAL;
	if (walk.observed)
		return observe_read(address, value);
	if (!code_range_holds(walk.constant_segment, address) && !stack_is_own(walk.memory, address))
		walk.constant_segment = link_map_constant_segment_at(address);

	bool is_constant = code_range_holds(walk.constant_segment, address);

	if (!(is_constant && code_range_holds(walk.constant_segment, address + sizeof(*value) - 1)) &&
	    (!stack_can_read(walk.memory, first) || !stack_can_read(walk.memory, last)))
		return -UNW_EINVAL;
	memcpy(value, (const void *)address, sizeof(*value));
	if (is_constant || walk.reads_kernels_frame)
		return 0;
	/* Any other word may be a return address. The accessor for signatures has no fixed place among the others. */
	*value = cpu_strip_signature(*value);
	/* 1 is no more an address than 0 is. */
	if (LIBUNWIND_ENDS_AT_NULL_FP && *value == 0)
		*value = 1;
	return 0;
}

static int access_register(unw_addr_space_t in UNUSED, unw_regnum_t number, unw_word_t *value, int write,
                           void *argument UNUSED)
{
	if (write)
		return -UNW_EREADONLYREG;
	if (!walk.observed)
		return library.get_register(&walk.origin.cursor, number, value);
	*value = number == DWARF_PROGRAM_COUNTER ? walk.observed_address : made_up_register(number);
	return 0;
}

/* Only for speed: a walk runs with signals blocked already, and libunwind would block them again for every frame. */
static int keep_signal_mask(int how UNUSED, const sigset_t *set UNUSED, sigset_t *previous UNUSED)
{
	return 0;
}

static int open_no_pipe(int fds[2] UNUSED, int flags UNUSED)
{
	errno = EMFILE;
	return -1;
}

static void divert_system_calls(void *handle)
{
	struct elf_image image;

	if (!elf_image_at(&image, (void *)library.step))
		return;
	linkage_divert(&image, linkage_find("sigprocmask"), (void *)keep_signal_mask);
	linkage_divert(&image, glibc.dlsym(handle, "pthread_sigmask"), (void *)keep_signal_mask);
	linkage_divert(&image, linkage_find("pipe2"), (void *)open_no_pipe);
}

static void observe(unw_addr_space_t in, struct observed_step *step)
{
	int result =
		library.init_remote(&walk.current.cursor, in, &walk) == 0 ? library.step(&walk.current.cursor) : -1;
	unw_word_t ip, sp, fp;

	if (result == 0)
		step->outcome = STEP_OUTERMOST;
	if (result <= 0 || library.is_signal_frame(&walk.current.cursor) > 0 ||
	    library.get_register(&walk.current.cursor, UNW_REG_IP, &ip) != 0 ||
	    library.get_register(&walk.current.cursor, UNW_REG_SP, &sp) != 0 ||
	    library.get_register(&walk.current.cursor, DWARF_FRAME_POINTER, &fp) != 0)
		return;
	step->outcome = STEP_DONE;
	step->ip = ip;
	step->sp = sp;
	step->fp = fp;
}

static bool observe_in_module(unw_addr_space_t in, uint64_t address, struct observed_step *step)
{
	struct elf_image image;

	if (!elf_image_at(&image, (const void *)address))
		return false;
	*step = (struct observed_step){ .outcome = STEP_FAILED };
	walk.lacked_rules = false;
	walk.observed = step;
	walk.observed_address = address;
	walk.observed_module = (struct code_range){ image.elf.start, image.elf.end - image.elf.start };
	observe(in, step);
	walk.observed = NULL;
	return !walk.lacked_rules;
}

/* With the wrong layout, it finds no rules for this very function. */
static bool learn_layout(unw_addr_space_t in)
{
	struct observed_step step;

	library.knows_signed_frames = library.has_load_offset = true;
	if (observe_in_module(in, (uintptr_t)learn_layout, &step))
		return true;
	library.has_load_offset = false;
	return observe_in_module(in, (uintptr_t)learn_layout, &step);
}

static const char *load(void)
{
	/* Later versions have more accessors under the same soname, and copy them all. */
	static struct {
		unw_accessors_t known;
		void *later[16];
	} accessors = { .known = {
				.find_proc_info = find_procedure,
				.put_unwind_info = release_procedure,
				.get_dyn_info_list_addr = find_dynamic_list,
				.access_mem = access_memory,
				.access_reg = access_register,
				.access_fpreg = access_float_register,
				.get_proc_name = find_name,
			} };
	void *programs_own = glibc.dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
	void *handle = programs_own ? programs_own : glibc.dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);

	if (!handle || !FIND(handle, create_space, unw_create_addr_space) ||
	    !FIND(handle, set_caching_policy, unw_set_caching_policy) ||
	    !FIND(handle, set_cache_size, unw_set_cache_size) || !FIND(handle, flush_cache, unw_flush_cache) ||
	    !FIND(handle, init_local, unw_init_local) || !FIND(handle, init_remote, unw_init_remote) ||
	    !FIND(handle, step, unw_step) || !FIND(handle, get_register, unw_get_reg) ||
	    !FIND(handle, is_signal_frame, unw_is_signal_frame) ||
	    !FIND(handle, search_table, UNW_OBJ(dwarf_search_unwind_table))) {
		if (glibc.dlerror)
			glibc.dlerror();
		return LIBRARY_NAME " cannot be loaded";
	}
	/* Unlike libc's, libunwind's makes no system call. On some CPUs it is a macro. */
	if (!LIBUNWIND_INLINES_GETCONTEXT)
		library.get_context =
			glibc.dlsym(handle, EXPANDED_TEXT(UNW_ARCH_OBJ(getcontext))) ?: (void *)getcontext;
	if (!programs_own)
		divert_system_calls(handle);

	unw_addr_space_t created = library.create_space(&accessors.known, 0);

	if (!created)
		return "libunwind is out of memory";
	if (!learn_layout(created))
		return "this version of " LIBRARY_NAME " is not understood";
	library.knows_signed_frames =
		!SIGNS_RETURN_ADDRESSES || glibc.dlsym(handle, EXPANDED_TEXT(UNW_OBJ(get_elf_filename)));
	if (glibc.dlerror)
		glibc.dlerror();
	library.set_caching_policy(created, UNW_CACHE_GLOBAL);
	library.set_cache_size(created, CACHED_RULES, 0);
	space = created;
	return NULL;
}

void libunwind_load(void)
{
	KEEP_ERRNO;

	if (atomic_exchange(&tried, true))
		return;

	uint64_t signals = system_block_signals();

	this_thread.unrecorded = true;
	problem = load();
	this_thread.unrecorded = false;
	system_restore_signals(signals);
}

const char *libunwind_problem(void)
{
	return problem;
}

/* Steps to the caller, and gives one past an address in its current instruction. */
static bool step(uint64_t *ip)
{
	walk.reads_kernels_frame =
		!LIBUNWIND_MARKS_INTERRUPTED_FRAME && library.is_signal_frame(&walk.current.cursor) > 0;

	int result = library.step(&walk.current.cursor);
	unw_word_t value;

	if (result <= 0 || walk.lacked_rules || library.get_register(&walk.current.cursor, UNW_REG_IP, &value) != 0)
		return false;
	/* The instruction that a signal interrupted is yet to run. */
	value += LIBUNWIND_MARKS_INTERRUPTED_FRAME ? library.is_signal_frame(&walk.current.cursor) > 0
	                                           : walk.reads_kernels_frame;
	*ip = value;
	return value > (unw_word_t)getpagesize() && value < FRAME_ADDRESS_MASK;
}

static struct walked_frame frame_at(uint64_t ip)
{
	unw_word_t sp = 0, fp = 0;

	library.get_register(&walk.current.cursor, UNW_REG_SP, &sp);
	library.get_register(&walk.current.cursor, DWARF_FRAME_POINTER, &fp);
	return (struct walked_frame){ sp, ip, fp, 0 };
}

NOINLINE static bool list_frames(struct caller caller, struct frame_list *list)
{
	uint64_t ip = 0;

	if ((LIBUNWIND_INLINES_GETCONTEXT ? unw_getcontext((unw_context_t *)&walk.context)
	                                  : library.get_context(&walk.context)) != 0 ||
	    library.init_local(&walk.origin.cursor, (unw_context_t *)&walk.context) != 0 ||
	    library.init_remote(&walk.current.cursor, space, &walk) != 0)
		return false;
	for (int skipped = 0; ip != caller.return_address; skipped++)
		if (skipped == MAX_SHIM_FRAMES || !step(&ip))
			return false;
	do {
		list->cut = list->count == LIMIT_STACK_FRAMES;
		if (!list->cut)
			walk.memory->walked[list->count++] = frame_at(ip);
	} while (!list->cut && step(&ip));
	list->lacked_rules = walk.lacked_rules;
	return true;
}

bool libunwind_is_ready(void)
{
	/* A raw fork can leave the lock with a thread that the child does not have. */
	if (walk.lock && walk.holder_pid != 0 && walk.holder_pid != shim.pid)
		problem = "libunwind was in use when the process forked without fork()";
	return space && !problem;
}

bool libunwind_prepare(struct caller caller)
{
	/* The program's own malloc may be calling mmap, with its lock held. */
	if (!tried && !linkage.bypass && !code_range_holds(linkage.loader, caller.return_address) &&
	    !this_thread.allocator_call && !code_range_holds(linkage.allocator, caller.return_address))
		libunwind_load();
	return libunwind_is_ready();
}

struct thread_settings {
	int cancel_type;
	uint64_t signals;
};

static struct thread_settings begin_walk(void)
{
	struct thread_settings before = { 0 };

	/* libc unblocks the cancellation signal when it sets a mask, and a cancelled thread would keep the lock. */
	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &before.cancel_type);
	if (!this_thread.holds_unwinder_for_fork)
		before.signals = system_lock(&walk.lock);
	walk.holder_pid = shim.pid;
	walk.lacked_rules = false;
	walk.constant_segment = (struct code_range){ 0 };
	if (walk.seen_unloads != shim.unloads) {
		walk.seen_unloads = shim.unloads;
		library.flush_cache(space, 0, 0);
	}
	return before;
}

static void end_walk(struct thread_settings before)
{
	if (!this_thread.holds_unwinder_for_fork) {
		walk.holder_pid = 0;
		system_unlock(&walk.lock, before.signals);
	}
	pthread_setcanceltype(before.cancel_type, NULL);
}

bool libunwind_walk(struct stack_memory *memory, struct caller caller, struct frame_list *list)
{
	if (!libunwind_prepare(caller))
		return false;

	struct thread_settings before = begin_walk();

	walk.memory = memory;

	bool listed = list_frames(caller, list);

	end_walk(before);
	return listed;
}

bool libunwind_observe_step(uint64_t address, struct observed_step *step)
{
	KEEP_ERRNO;

	if (!libunwind_is_ready())
		return false;

	struct thread_settings before = begin_walk();
	bool has_rules = observe_in_module(space, address, step);

	end_walk(before);
	return has_rules;
}

void libunwind_before_fork(void)
{
	if (!space || problem)
		return;
	walk.signals_at_fork = system_lock(&walk.lock);
	this_thread.holds_unwinder_for_fork = true;
}

void libunwind_after_fork(void)
{
	if (!this_thread.holds_unwinder_for_fork)
		return;
	this_thread.holds_unwinder_for_fork = false;
	walk.holder_pid = 0;
	system_unlock(&walk.lock, walk.signals_at_fork);
}

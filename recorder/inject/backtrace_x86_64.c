#include "recorder/inject/backtrace.h"

#include <libunwind.h>
#include <string.h>

/* The bound keeps the pause short. A deeper stack counts as incomplete. */
enum { MAX_FRAMES = 4096, BLOCK_BYTES = 1024, CACHED_BLOCKS = 128 };

/* Exported for libunwind's own ptrace and core file back ends, but in no installed header. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t address, unw_dyn_info_t *table,
                                       unw_proc_info_t *procedure, int need_unwind_info, void *context);

struct walk {
	const struct atlas *atlas;
	const struct user_regs_struct *registers;
	struct cached_block {
		uint64_t address;
		uint8_t bytes[BLOCK_BYTES];
	} blocks[CACHED_BLOCKS];
};

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure, int need_unwind_info,
                          void *context)
{
	const struct image *image = atlas_image_at(((struct walk *)context)->atlas, address);

	if (!image || !image->function_count)
		return -UNW_EINVALIDIP;

	unw_dyn_info_t table = {
		.start_ip = image->code.start,
		.end_ip = image->code.end,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = image->frame_header,
		           .table_data = image->function_rows,
		           .table_len = image->function_count * sizeof(struct function_row) / sizeof(unw_word_t) },
	};
	int result = UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, procedure, need_unwind_info, context);

	/* UNW_ENOINFO would make libunwind guess, and a guess may skip the very frame that matters. */
	return result == -UNW_ENOINFO ? -UNW_EINVALIDIP : result;
}

static void put_unwind_info(unw_addr_space_t space UNUSED, unw_proc_info_t *procedure UNUSED, void *context UNUSED)
{
}

static int find_dynamic_list(unw_addr_space_t space UNUSED, unw_word_t *list UNUSED, void *context UNUSED)
{
	return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space UNUSED, unw_word_t address, unw_word_t *value, int write, void *context)
{
	struct walk *walk = context;
	struct cached_block *block = &walk->blocks[address / BLOCK_BYTES % CACHED_BLOCKS];
	uint64_t offset = address % BLOCK_BYTES, start = address - offset;

	if (write || !start)
		return -UNW_EINVAL;
	if (offset > BLOCK_BYTES - sizeof(*value))
		return target_read(walk->atlas->target, address, value, sizeof(*value)) ? 0 : -UNW_EINVAL;
	if (block->address != start)
		block->address = target_read(walk->atlas->target, start, block->bytes, BLOCK_BYTES) ? start : 0;
	memcpy(value, block->bytes + offset, sizeof(*value));
	return block->address ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space UNUSED, unw_regnum_t number, unw_word_t *value, int write,
                           void *context)
{
	const struct user_regs_struct *from = ((struct walk *)context)->registers;
	const unw_word_t in_dwarf_order[] = { from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
		                              from->rbp, from->rsp, from->r8,  from->r9,  from->r10, from->r11,
		                              from->r12, from->r13, from->r14, from->r15, from->rip };

	if (write || (size_t)number >= LENGTH(in_dwarf_order))
		return -UNW_EBADREG;
	*value = in_dwarf_order[number];
	return 0;
}

static void walk_frames(struct backtrace *trace, const struct atlas *atlas, unw_cursor_t *cursor)
{
	unw_word_t code, stack;

	while (trace->frames.count < MAX_FRAMES) {
		int step = unw_step(cursor);

		trace->is_complete = step == 0;
		if (step <= 0 || unw_get_reg(cursor, UNW_REG_IP, &code) || unw_get_reg(cursor, UNW_REG_SP, &stack))
			return;
		if (code == atlas->libc.signal_return) {
			trace->in_signal_handler = true;
			return;
		}
		vec_push(&trace->frames, (struct backtrace_frame){ code - 1, stack });
	}
}

void backtrace_take(struct backtrace *trace, const struct atlas *atlas, const struct user_regs_struct *registers)
{
	unw_accessors_t accessors = { .find_proc_info = find_procedure,
		                      .put_unwind_info = put_unwind_info,
		                      .get_dyn_info_list_addr = find_dynamic_list,
		                      .access_mem = access_memory,
		                      .access_reg = access_register };
	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
	struct walk *walk = xcalloc(1, sizeof(*walk));
	unw_cursor_t cursor;

	walk->atlas = atlas;
	walk->registers = registers;
	trace->frames.count = 0;
	trace->is_complete = trace->in_signal_handler = false;
	vec_push(&trace->frames, (struct backtrace_frame){ registers->rip, registers->rsp });
	if (space) {
		unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
		if (unw_init_remote(&cursor, space, walk) == 0)
			walk_frames(trace, atlas, &cursor);
		unw_destroy_addr_space(space);
	}
	free(walk);
}

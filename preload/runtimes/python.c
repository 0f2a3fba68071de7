#include "preload/runtimes/python.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "common/protocol/affix.h"
#include "preload/linkage.h"
#include "preload/runtimes/python_layout.h"
#include "preload/system.h"

/* From the end of an object's header. */
enum { TYPE_NAME_AT = 8, TYPE_DEALLOCATOR_AT = 32, STRING_LENGTH_AT = 0, STRING_STATE_AT = 16 };
enum { FIRST_DUMMY_OWNER = 3, DEATH_SLOTS = 8192, EVALUATOR_CALLER_SLOTS = 256 };

struct python_interpreter python;

static struct python_layout layout;
static struct {
	uintptr_t (*thread_state)(void);
	int (*line_at)(uintptr_t code, int offset);
	int (*is_finalizing)(void);
	uintptr_t code_type;
	struct code_range evaluator;
} exported;

/* A new code object often gets the address of an old one. It is told from that by the deaths at such addresses. */
static _Atomic uint32_t deaths[DEATH_SLOTS];
static void (*_Atomic deallocate_code)(uintptr_t code);

static uintptr_t word_at(uintptr_t address)
{
	return *(const uintptr_t *)address;
}

static _Atomic uint32_t *deaths_at(uintptr_t code)
{
	return &deaths[(code >> 4 ^ code >> 17) % DEATH_SLOTS];
}

static void count_death(uintptr_t code)
{
	atomic_fetch_add_explicit(deaths_at(code), 1, memory_order_relaxed);
	deallocate_code(code);
}

COLD static void watch_deaths(void)
{
	void (*_Atomic *slot)(uintptr_t) =
		(void *)(exported.code_type + python_header_bytes(&layout) + TYPE_DEALLOCATOR_AT);
	void (*none)(uintptr_t) = NULL;

	if (atomic_compare_exchange_strong(&deallocate_code, &none, *slot))
		*slot = count_death;
}

static bool is_named_python(const struct link_map *map)
{
	const char *path = map->l_name[0] ? map->l_name : (const char *)getauxval(AT_EXECFN);
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	return starts_with(name, "python") || starts_with(name, "libpython");
}

/* A script's name stands in for that of the interpreter in its first line, which is then the first argument. */
static bool is_only_interpreter(const struct link_map *map)
{
	return is_named_python(map) || (!map->l_name[0] && starts_with(program_invocation_short_name, "python"));
}

/* A program that refers to the variable holds the copy that is used. */
static uintptr_t find_code_type(const struct elf_image *image)
{
	struct elf_image program;
	void *copy = elf_image_open(&program, _r_debug.r_map) ? elf_image_address(&program, "PyCode_Type") : NULL;

	return (uintptr_t)(copy ?: elf_image_address(image, "PyCode_Type"));
}

/* A build that traces references has a larger header. */
static bool has_expected_header(void)
{
	uintptr_t name = word_at(exported.code_type + python_header_bytes(&layout) + TYPE_NAME_AT);

	return name && system_probe(name & -sizeof(name)) != UNREADABLE && strcmp((const char *)name, "code") == 0;
}

static bool find_exports(const struct elf_image *image)
{
	const struct python_layout *known = python_layout_of(image);
	const ElfW(Sym) *evaluator = elf_image_find(image, "_PyEval_EvalFrameDefault");

	if (!known || !evaluator)
		return false;
	layout = *known;
	exported.thread_state = elf_image_address(image, "PyGILState_GetThisThreadState");
	exported.line_at = elf_image_address(image, "PyCode_Addr2Line");
	exported.is_finalizing =
		elf_image_address(image, "Py_IsFinalizing") ?: elf_image_address(image, "_Py_IsFinalizing");
	exported.code_type = find_code_type(image);
	exported.evaluator = (struct code_range){ image->map->l_addr + evaluator->st_value, evaluator->st_size };
	return exported.thread_state && exported.line_at && exported.is_finalizing && exported.code_type &&
	       has_expected_header();
}

void python_notice_module(const struct elf_image *image, shim_module_id id)
{
	if (python.module || !elf_image_find(image, "PyGILState_GetThisThreadState"))
		return;
	if (!find_exports(image)) {
		python.unknown_module = id;
		return;
	}
	deallocate_code = NULL;
	python.is_whole_module = is_only_interpreter(image->map);
	python.needs_anchors = layout.anchor == ANCHOR_NONE;
	python.module = id;
}

bool python_is_finalizing(void)
{
	return exported.is_finalizing();
}

void python_keep_own_allocator(void)
{
	struct elf_image image;
	const char *allocator = getenv("PYTHONMALLOC");

	if (allocator && strcmp(allocator, "malloc") == 0 && elf_image_at(&image, linkage_find("_PyRuntime")) &&
	    python_is_free_threaded(&image))
		unsetenv("PYTHONMALLOC");
}

COLD static bool probe_page(uint64_t *slot, uintptr_t address)
{
	KEEP_ERRNO;

	if (address < STACK_PAGE_BYTES || address % sizeof(uintptr_t) != 0 || system_probe(address) == UNREADABLE)
		return false;
	*slot = ~(address & -(uintptr_t)STACK_PAGE_BYTES);
	return true;
}

/* In the middle of a switch between greenlets, the interpreter's pointers lead anywhere. Slots are as in stack.h. */
ALWAYS_INLINE bool can_read(struct python_thread *thread, uintptr_t address)
{
	uint64_t *slot = &thread->readable_pages[address / STACK_PAGE_BYTES % PYTHON_PAGE_SLOTS];

	return likely(*slot == ~(address & ~UINT64_C(0xff8))) || probe_page(slot, address);
}

ALWAYS_INLINE uintptr_t word_or_zero(struct python_thread *thread, uintptr_t record, size_t offset)
{
	return record && can_read(thread, record + offset) ? word_at(record + offset) : 0;
}

ALWAYS_INLINE uintptr_t code_of(uintptr_t frame)
{
	return word_at(frame + layout.frame.code) & ~(uintptr_t)3; /* the low bits are a tag from 3.14 on */
}

ALWAYS_INLINE uint64_t position_of(uintptr_t frame)
{
	uintptr_t address = frame + layout.frame.position;

	return layout.position_unit ? (uint64_t) * (const int32_t *)address : word_at(address);
}

ALWAYS_INLINE uint64_t identity_of(uintptr_t frame)
{
	uintptr_t code = code_of(frame);
	uint64_t generation = atomic_load_explicit(deaths_at(code), memory_order_relaxed);

	return hash_word(hash_word(generation << 32, code), position_of(frame));
}

uint64_t python_list_frames(struct python_thread *thread)
{
	size_t last_word = MAX(layout.frame.position, layout.frame.mark) & -sizeof(uintptr_t);
	uintptr_t state = exported.thread_state();
	uintptr_t cframe = layout.state.cframe ? word_or_zero(thread, state, layout.state.cframe) : 0;
	uintptr_t frame = layout.state.frame ? word_or_zero(thread, state, layout.state.frame)
	                                     : word_or_zero(thread, cframe, layout.cframe.frame);
	uint64_t hash = EMPTY_STACK_HASH;
	uint32_t count = 0, anchored = 0;

	if (unlikely(!deallocate_code))
		watch_deaths();
	/* Asked last, since what was just read may have been freed. */
	atomic_thread_fence(memory_order_acquire);
	if (exported.is_finalizing())
		frame = 0;
	for (uint32_t steps = 0; frame && count <= LIMIT_STACK_FRAMES && steps < 2 * LIMIT_STACK_FRAMES + 2 &&
	                         can_read(thread, frame) && can_read(thread, frame + last_word);
	     steps++, frame = word_at(frame + layout.frame.previous)) {
		uint8_t mark = *(const uint8_t *)(frame + layout.frame.mark);

		if (layout.anchor == ANCHOR_ENTRY_FRAME && mark >= FIRST_DUMMY_OWNER) {
			while (anchored < count)
				thread->frames[anchored++].anchor = frame;
			hash = hash_word(hash, frame);
			continue;
		}
		thread->frames[count] = (struct python_frame){ identity_of(frame), frame, cframe };
		hash = hash_word(hash, thread->frames[count++].identity + cframe);
		if (layout.anchor == ANCHOR_OWN_CFRAME || (layout.anchor == ANCHOR_CFRAME && mark))
			cframe = word_or_zero(thread, cframe, layout.cframe.previous);
	}
	thread->count = count;
	return hash;
}

/* The compiler moves the function's rare paths elsewhere. Those are known by the call sites that lead to the others. */
bool python_is_evaluating(const struct known_frame *frame)
{
	static _Atomic uint64_t callers[EVALUATOR_CALLER_SLOTS];
	_Atomic uint64_t *slot = &callers[hash_word(0, frame[-1].ip) % EVALUATOR_CALLER_SLOTS];

	if (code_range_holds(exported.evaluator, frame->ip - 1))
		atomic_store_explicit(slot, frame[-1].ip, memory_order_relaxed);
	return frame[-1].ip != 0 && atomic_load_explicit(slot, memory_order_relaxed) == frame[-1].ip;
}

void python_find_anchors(struct python_thread *thread, const struct known_frame *known, uint32_t depth)
{
	uintptr_t inner_anchor = 0;

	for (uint32_t next = 0; depth > 0; depth--) {
		if (known[depth].module != python.module)
			continue;
		inner_anchor = inner_anchor ?: known[depth].sp;
		if (python.needs_anchors && next < thread->count && python_is_evaluating(&known[depth]))
			thread->frames[next++].anchor = known[depth].sp;
	}
	for (struct python_frame *frame = thread->frames; frame < thread->frames + thread->count; frame++)
		inner_anchor = frame->anchor = frame->anchor ?: inner_anchor;
}

static bool is_readable(uintptr_t start, size_t size)
{
	return start >= STACK_PAGE_BYTES && system_probe(start & -sizeof(start)) != UNREADABLE &&
	       ((start ^ (start + size)) < STACK_PAGE_BYTES ||
	        system_probe((start + size - 1) & -sizeof(start)) != UNREADABLE);
}

static char *put_character(char *out, uint32_t character)
{
	enum { FIRST_ESCAPED_BYTE = 0xdc80, LAST_ESCAPED_BYTE = 0xdcff };
	int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	/* This is how Python keeps the bytes of a file's name that are not UTF-8. */
	if (character >= FIRST_ESCAPED_BYTE && character <= LAST_ESCAPED_BYTE)
		more = 0;
	*out++ = (char)(more == 0 ? character ?: '?' : 0xff80u >> more | character >> 6 * more);
	while (more-- > 0)
		*out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
	return out;
}

/* Writes a string as UTF-8 with a NUL, and returns the end of that. The interpreter's own functions would allocate. */
static char *put_string(char *out, uintptr_t string)
{
	enum { KIND_MASK = 7, IS_COMPACT = 8, IS_ASCII = 16, LONGEST_CHARACTER = 4 };
	const char *limit = out + NAMED_FRAME_TEXT_BYTES - LONGEST_CHARACTER - 1;
	uintptr_t body = string + python_header_bytes(&layout);

	if (string % sizeof(string) == 0 && is_readable(string, layout.string.ascii_text)) {
		uint32_t state = *(const uint32_t *)(body + STRING_STATE_AT) >> layout.string.kind_shift;
		size_t width = state & KIND_MASK,
		       length = MIN(word_at(body + STRING_LENGTH_AT), NAMED_FRAME_TEXT_BYTES);
		uintptr_t text = string + (state & IS_COMPACT && state & IS_ASCII ? layout.string.ascii_text
		                                                                  : layout.string.other_text);

		if (!(state & IS_COMPACT))
			text = is_readable(text, sizeof(text)) ? word_at(text) : 0;
		length = (width == 1 || width == 2 || width == 4) && is_readable(text, length * width) ? length : 0;
		for (size_t i = 0; i < length && out < limit; i++)
			out = put_character(out, width == 1   ? ((const uint8_t *)text)[i]
			                         : width == 2 ? ((const uint16_t *)text)[i]
			                                      : ((const uint32_t *)text)[i] & 0x1fffff);
	}
	*out++ = '\0';
	return out;
}

static int line_of(uintptr_t frame, uintptr_t code)
{
	int64_t offset = (int64_t)position_of(frame);

	if (layout.position_unit) {
		offset *= layout.position_unit;
	} else if (layout.code.thread_bytecodes) {
		/* An array that starts with its length. */
		const uintptr_t *copies = (const uintptr_t *)word_at(code + layout.code.thread_bytecodes) + 1;

		offset -= (int64_t)copies[*(const int32_t *)(frame + layout.frame.bytecode_index)];
	} else {
		offset -= (int64_t)(code + layout.code.bytecode);
	}
	int line = exported.line_at(code, offset >= 0 && offset < INT32_MAX ? (int)offset : -1);

	/* Some instructions belong to no line. A negative offset gives the function's first. */
	return line > 0 ? line : exported.line_at(code, -1);
}

static bool is_live_code(uintptr_t code)
{
	return is_readable(code, layout.code.name + sizeof(code)) &&
	       word_at(code + python_header_bytes(&layout) - sizeof(code)) == exported.code_type &&
	       (layout.is_free_threaded || word_at(code) != 0);
}

COLD static uint64_t send_name(struct python_thread *thread, uintptr_t frame, struct ring_writer *writer)
{
	KEEP_ERRNO;
	struct named_frame_record *record = (void *)thread->record;
	uintptr_t code = code_of(frame);

	/* The frame that checks what __init__ returns is named so twice, and is in no traceback. */
	if (!is_live_code(code) || word_at(code + layout.code.name) == word_at(code + layout.code.file))
		return 0;
	char *end = put_string(record->texts, word_at(code + layout.code.name));

	end = put_string(end, word_at(code + layout.code.file));
	record->line = (uint32_t)MAX(line_of(frame, code), 1);
	record->key = hash_bytes(hash_word(EMPTY_STACK_HASH, record->line), record->texts, end - record->texts) &
	              FRAME_ADDRESS_MASK;
	ring_writer_send(writer, RECORD_NAMED_FRAME, record, end - thread->record, NULL);
	return (uint64_t)NAMED_FRAME_MODULE << FRAME_MODULE_SHIFT | record->key;
}

uint64_t python_name_frame(struct python_thread *thread, const struct python_frame *frame, struct ring_writer *writer)
{
	__typeof__(thread->named[0]) *slot = &thread->named[frame->identity % PYTHON_NAME_SLOTS];

	if (slot->identity != frame->identity) {
		slot->identity = 0;
		slot->word = send_name(thread, frame->address, writer);
		atomic_signal_fence(memory_order_seq_cst);
		slot->identity = frame->identity;
	}
	return slot->word;
}

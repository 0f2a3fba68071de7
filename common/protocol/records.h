/*
 * The records in a ring, in 64-bit words. The first word is a tag in the low byte and an operand in the rest. If the
 * tag has RECORD_STAMPED, a stamp follows; stamps order the records of a process that has several rings.
 */
#pragma once
#include "common/protocol/base.h"

enum record_tag {
	RECORD_WRAP = 1, /* never stamped */

	/* The operand is a block's address. */
	RECORD_ALLOCATE, /* then the stack's hash and the size */
	RECORD_FREE,
	RECORD_FREE_BEGIN,  /* before a realloc: the address may be handed out again, but the block still counts */
	RECORD_FREE_COMMIT, /* after it: that block was freed, and the next allocation replaces it */
	RECORD_FREE_END,    /* or it was freed, and no block replaces it */
	RECORD_FREE_CANCEL, /* or the call failed, and the block lives on */

	/* The operand is the usable size of the block that the next record frees. See welcome.sizes_frees. */
	RECORD_FREED_SIZE,

	/* The operand is the size in bytes of the payload that follows. */
	RECORD_FIRST_SIZED,
	RECORD_STACK = RECORD_FIRST_SIZED, /* a known stack's hash, then the frames that extend it, outermost first */
	RECORD_TIME,                       /* uint64_t: milliseconds since the recording began */
	RECORD_THREAD,
	RECORD_THREAD_NAME,
	RECORD_MODULE,
	RECORD_EXPORT,
	RECORD_RANGE,
	RECORD_KERNEL,
	RECORD_OWN_MEMORY,      /* two uint64_t: the start and end of memory that the shim took for itself */
	RECORD_EXIT,            /* the process waits until this is drained */
	RECORD_SEEN_FROM_START, /* the process has no block from before it joined */
	RECORD_STOP,            /* the program has ended its recording */
	RECORD_STACKS_RESTART,  /* after a rotation: the thread sends each stack anew. No tally spans this */
	RECORD_UNWINDERS_DIFFER,
	RECORD_TUNABLES,
	RECORD_NAMED_FRAME,
	RECORD_UNKNOWN_PYTHON,
	RECORD_PATCH_AREA,
	RECORD_SURVIVORS, /* addresses of blocks that a garbage collection keeps */
	RECORD_COLLECTED, /* it has freed all its other blocks */

	/* The payload is text without a NUL. */
	RECORD_ALLOCATOR, /* the module that provides malloc, if that is not glibc */
	RECORD_BYPASSED,  /* a module whose malloc comes before the shim's */
	RECORD_UNPATCHED, /* after an attach: functions whose calls are missed */
	RECORD_MARK,
	RECORD_PAUSED,
	RECORD_SUPPRESSIONS,
	RECORD_UNWINDER_PROBLEM,

	/* Only after an attach. */
	RECORD_EXEC, /* uint64_t: whether it replaces this process, not a child of vfork. Then the program's name */
	RECORD_EXEC_FAILED, /* takes back this ring's last RECORD_EXEC */
	RECORD_TAG_COUNT,

	RECORD_STAMPED = 0x80,
};

enum { RECORD_OPERAND_SHIFT = 8, RECORD_MAX_PAYLOAD_BYTES = 24 << 10 };

/* Set in the address of a block from a program's own pool, which may start where a heap block does. */
#define POOL_ADDRESS_BIT (UINT64_C(1) << 55)

/* Both are set in the address of a block that a garbage collector may free. */
#define COLLECTED_ADDRESS_BITS (POOL_ADDRESS_BIT | UINT64_C(1) << 54)

/* A module's number within one process; not the catalog's id. 0 stands for code in no module. */
typedef uint16_t shim_module_id;

/* A ring's place in its process's rings file. */
typedef uint32_t ring_index;

/* A stack frame is one word. High 16 bits: its shim_module_id; the rest: an address inside the call instruction. */
enum { FRAME_MODULE_SHIFT = 48, MAX_MODULES = 4096 };
#define FRAME_ADDRESS_MASK ((UINT64_C(1) << FRAME_MODULE_SHIFT) - 1)

/* In this module a frame's address is the key of a RECORD_NAMED_FRAME. */
enum { NAMED_FRAME_MODULE = MAX_MODULES - 1 };

/* In module 0: the outermost frame of a stack that was cut. */
#define CUT_FRAME_ADDRESS 1

#define EMPTY_STACK_HASH UINT64_C(0x5851f42d4c957f2d)

/* `key_offset` is the module's salt minus its load bias, so a stack has the same hash in every process. */
static inline uint64_t stack_hash_extend(uint64_t hash, uint64_t address, uint64_t key_offset)
{
	return hash_word(hash, address + key_offset);
}

enum { THREAD_NAME_BYTES = 16 };

struct thread_record {
	uint32_t tid;
	ring_index first_ring; /* differs from this ring if that is a spare, taken by a signal handler */
	uint64_t stack_address;
};

struct thread_name_record {
	ring_index ring;
	char name[THREAD_NAME_BYTES];
};

struct module_record {
	uint64_t salt; /* a hash that identifies the file, the same in every process */
	uint64_t bias, mapped_address;
	uint32_t id;      /* reused after the module is unloaded */
	uint32_t unloads; /* of modules with this id, so far */
	uint8_t is_executable, is_shim, build_id_bytes;
	uint8_t may_hide_allocator;     /* the hooks do not see calls to one that it has */
	uint8_t is_patched, is_running; /* the second: its code may have run already */
	uint8_t build_id[40];
	char path[]; /* without a NUL */
};

struct export_record {
	uint64_t offset, size;
	uint64_t module;
	char name[]; /* without a NUL */
};

enum { NAMED_FRAME_TEXT_BYTES = 1024 };

/* A line of interpreted code. */
struct named_frame_record {
	uint64_t key; /* a hash of the rest, in the bits of an address */
	uint32_t line;
	char texts[]; /* the function and the file, each with its NUL */
};

enum range_action {
	RANGE_MAP,
	RANGE_UNMAP_BEGIN, /* before an unmap; as for blocks, a commit or cancel follows */
	RANGE_UNMAP_COMMIT,
	RANGE_UNMAP_CANCEL,
	RANGE_MOVE,         /* commits, and maps this range if the old one was in the ledger */
	RANGE_COPY,         /* the same, but the old range stays */
	RANGE_DETACH_BEGIN, /* as RANGE_UNMAP_BEGIN, for the whole mapping that starts there */
};

struct range_record {
	uint64_t action, start, size, stack_hash;
	uint64_t is_allocators; /* not 0: malloc made the call, so the range is in no ledger */
};

struct kernel_record {
	uint64_t call, bytes, stack_hash;
};

struct exit_record {
	uint64_t status;
	uint64_t thread;        /* pthread_self() */
	uint64_t stack_pointer; /* all that the program has on this stack or in registers lies above it */
};

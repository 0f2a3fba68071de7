#include <sys/syscall.h>

#include "preload/session.h"
#include "preload/system.h"
#include "preload/system_call.h"

enum { MAX_PROBES = 64, LARGE_TABLE_BITS = 15, THREADS_BEFORE_LARGE_TABLE = THREAD_SLOTS / 3 };

/* Which slots a thread may take. Each includes those before it. */
enum takes { TAKES_OWN_POINTER, TAKES_EMPTY, TAKES_ENDED };

/* The key of a slot that is being cleared. No thread pointer is 0. */
#define RESERVED UINT64_C(1)

/* Any other way into the kernel would look for the thread's state first. */
#define CALL(number, ...) system_call_unchecked(number, (const uint64_t[CALL_ARGUMENTS]){ __VA_ARGS__ })

struct thread_slot thread_slots[THREAD_SLOTS];

/* Once this is mapped, new threads go here. A state never moves, so the others stay in the first table. */
static struct thread_slot *_Atomic large_table;
static _Atomic uint32_t used_slots;

static bool has_same_pointer(uint64_t key, uint64_t other)
{
	return key >> THREAD_ID_BITS == other >> THREAD_ID_BITS;
}

static struct thread_slot *slot_at(struct thread_slot *table, uintptr_t pointer, size_t probe)
{
	unsigned bits = table == thread_slots ? THREAD_SLOT_BITS : LARGE_TABLE_BITS;

	return &table[(thread_table_home(pointer, bits) + probe) % (1u << bits)];
}

static bool has_ended(uint64_t key)
{
	return CALL(SYS_tgkill, CALL(SYS_getpid, 0), key & ((1u << THREAD_ID_BITS) - 1)) != 0 && errno == ESRCH;
}

/*
 * Slots are never emptied, so that a search can stop at an empty one. A signal handler that comes while one is
 * reserved takes another.
 */
static struct thread_slot *take_slot(struct thread_slot *table, uintptr_t pointer, uint64_t key, enum takes takes)
{
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		struct thread_slot *slot = slot_at(table, pointer, probe);
		uint64_t held = slot->key;

		if (held == key)
			return slot;

		bool is_free = (held == 0 && takes >= TAKES_EMPTY) || has_same_pointer(held, key) ||
		               (takes == TAKES_ENDED && held != RESERVED && has_ended(held));

		if (!is_free || !atomic_compare_exchange_strong(&slot->key, &held, RESERVED))
			continue;
		/* In a child that has only just been forked, the thread lives on under another id. */
		if (!has_same_pointer(held, key) || shim_mode() != MODE_UNSET)
			slot->state = (struct thread_state){ 0 };
		slot->key = key;
		/* Only now, since this call needs the thread's state. */
		if (held == 0 && ++used_slots == THREADS_BEFORE_LARGE_TABLE)
			large_table = system_allocate(sizeof(*slot) << LARGE_TABLE_BITS);
		return slot;
	}
	return NULL;
}

COLD static struct thread_state *add_thread(uintptr_t pointer, uint64_t key)
{
	static struct thread_state left_out = { .unrecorded = true };
	KEEP_ERRNO;
	struct thread_slot *table = large_table ?: thread_slots;
	struct thread_slot *slot = take_slot(thread_slots, pointer, key, TAKES_OWN_POINTER);

	slot = slot ?: take_slot(table, pointer, key, TAKES_EMPTY) ?: take_slot(table, pointer, key, TAKES_ENDED);
	if (slot)
		return &slot->state;
	session_lose_event();
	return &left_out;
}

static struct thread_state *find(struct thread_slot *table, uintptr_t pointer, uint64_t key)
{
	for (size_t probe = 0; table && probe < MAX_PROBES && slot_at(table, pointer, probe)->key != 0; probe++)
		if (slot_at(table, pointer, probe)->key == key)
			return &slot_at(table, pointer, probe)->state;
	return NULL;
}

struct thread_state *thread_table_search(uintptr_t pointer, uint64_t key)
{
	return find(thread_slots, pointer, key) ?: find(large_table, pointer, key) ?: add_thread(pointer, key);
}

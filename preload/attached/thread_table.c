#include <sys/syscall.h>

#include "preload/session.h"
#include "preload/system.h"
#include "preload/system_call.h"

enum { MAX_PROBES = 64 };

/* The key of a slot that is being cleared. No thread pointer is 0. */
#define RESERVED UINT64_C(1)

/* Any other way into the kernel would look for the thread's state first. */
#define CALL(number, ...) system_call_unchecked(number, (const uint64_t[CALL_ARGUMENTS]){ __VA_ARGS__ })

struct thread_slot thread_slots[THREAD_SLOTS];

static bool has_same_pointer(uint64_t key, uint64_t other)
{
	return key >> THREAD_ID_BITS == other >> THREAD_ID_BITS;
}

static struct thread_slot *slot_at(uintptr_t pointer, size_t probe)
{
	return &thread_slots[(thread_table_home(pointer) + probe) % THREAD_SLOTS];
}

static bool has_ended(uint64_t key)
{
	return CALL(SYS_tgkill, CALL(SYS_getpid, 0), key & ((1u << THREAD_ID_BITS) - 1)) != 0 && errno == ESRCH;
}

/*
 * Slots are never emptied, so that a search can stop at an empty one. A signal handler that comes while one is
 * reserved takes another.
 */
static struct thread_slot *take_slot(uintptr_t pointer, uint64_t key, bool reuses_ended)
{
	for (size_t probe = 0; probe < MAX_PROBES; probe++) {
		struct thread_slot *slot = slot_at(pointer, probe);
		uint64_t held = slot->key;

		if (held == key)
			return slot;

		bool is_free = held == 0 || has_same_pointer(held, key) ||
		               (reuses_ended && held != RESERVED && has_ended(held));

		if (!is_free || !atomic_compare_exchange_strong(&slot->key, &held, RESERVED))
			continue;
		/* In a child that has only just been forked, the thread lives on under another id. */
		if (!has_same_pointer(held, key) || shim_mode() != MODE_UNSET)
			slot->state = (struct thread_state){ 0 };
		slot->key = key;
		return slot;
	}
	return NULL;
}

COLD static struct thread_state *add_thread(uintptr_t pointer, uint64_t key)
{
	static struct thread_state left_out = { .unrecorded = true };
	KEEP_ERRNO;
	struct thread_slot *slot = take_slot(pointer, key, false) ?: take_slot(pointer, key, true);

	if (slot)
		return &slot->state;
	session_lose_event();
	return &left_out;
}

struct thread_state *thread_table_search(uintptr_t pointer, uint64_t key)
{
	for (size_t probe = 0; probe < MAX_PROBES && slot_at(pointer, probe)->key != 0; probe++)
		if (slot_at(pointer, probe)->key == key)
			return &slot_at(pointer, probe)->state;
	return add_thread(pointer, key);
}

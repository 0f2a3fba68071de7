/*
 * Each thread's state, for a shim that has no TLS. Its key is the thread pointer and the id that glibc keeps
 * beside it, since a new thread often gets the memory of one that has ended.
 */
#pragma once
#include "common/protocol/attach_setup.h"

/* The first table, which is all that most processes need. */
enum { THREAD_SLOT_BITS = 10, THREAD_SLOTS = 1 << THREAD_SLOT_BITS };

/* An id takes 22 bits. The rest has bits 4 to 45 of the thread pointer, whose lower ones are 0. */
enum { THREAD_ID_BITS = 22, THREAD_POINTER_ZERO_BITS = 4 };

struct thread_slot {
	_Alignas(64) _Atomic uint64_t key; /* 0 if it was never used */
	struct thread_state state;
};

extern HIDDEN struct thread_slot thread_slots[THREAD_SLOTS];
extern HIDDEN struct attach_setup attach_setup;

ALWAYS_INLINE size_t thread_table_home(uintptr_t pointer, unsigned bits)
{
	return pointer * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* Keeps errno. */
struct thread_state *thread_table_search(uintptr_t pointer, uint64_t key);

ALWAYS_INLINE struct thread_state *thread_table_own_state(void)
{
	uintptr_t pointer = cpu_thread_pointer();
	uint64_t key = pointer << (THREAD_ID_BITS - THREAD_POINTER_ZERO_BITS) |
	               *(const uint32_t *)(pointer + attach_setup.tid_offset);
	struct thread_slot *slot = &thread_slots[thread_table_home(pointer, THREAD_SLOT_BITS)];

	/* relaxed: only this thread can have stored its own key. */
	return likely(atomic_load_explicit(&slot->key, memory_order_relaxed) == key)
	               ? &slot->state
	               : thread_table_search(pointer, key);
}

#define this_thread (*thread_table_own_state())

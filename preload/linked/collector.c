#include "preload/linked/collector.h"

#include "preload/producer.h"
#include "preload/session.h"

enum { EVENT_RECLAIM_END = 4, SURVIVORS_PER_RECORD = 256 };

typedef void collection_callback(int event);

static const struct patch_area *_Atomic collector;
static collection_callback *_Atomic programs_callback;

/* The collector's lock guards these. */
static uint64_t survivors[SURVIVORS_PER_RECORD];
static size_t survivor_count;

static void send_survivors(struct ring_writer *writer)
{
	ring_writer_send(writer, RECORD_SURVIVORS, survivors, survivor_count * sizeof(*survivors), NULL);
	survivor_count = 0;
}

static void add_survivor(void *block, size_t size UNUSED, void *writer)
{
	survivors[survivor_count++] = (uintptr_t)block | COLLECTED_ADDRESS_BITS;
	if (survivor_count == LENGTH(survivors))
		send_survivors(writer);
}

/* By this event the blocks that wait for a finalizer are marked too. */
static void on_collection_event(int event)
{
	struct producer *producer = event == EVENT_RECLAIM_END && session_check() ? producer_begin(CALLER) : NULL;
	collection_callback *callback = programs_callback;

	if (producer) {
		((void (*)(__typeof__(add_survivor) *, void *))collector->list_survivors)(add_survivor,
		                                                                          &producer->writer);
		send_survivors(&producer->writer);
		ring_writer_send(&producer->writer, RECORD_COLLECTED, NULL, 0, "");
		producer_end(producer);
	}
	if (callback)
		callback(event);
}

uintptr_t collector_wrap_callback(const struct patch_area *area, uintptr_t callback)
{
	if (collector != area)
		return callback;
	if (callback != (uintptr_t)on_collection_event)
		programs_callback = (collection_callback *)callback;
	return (uintptr_t)on_collection_event;
}

void collector_watch(const struct patch_area *area)
{
	const struct patch_area *none = NULL;

	if (!collector && atomic_compare_exchange_strong(&collector, &none, area))
		((void (*)(collection_callback *))area->set_callback)(
			((collection_callback * (*)(void)) area->get_callback)());
}

void collector_forget(const struct patch_area *area)
{
	if (collector == area) {
		programs_callback = NULL;
		collector = NULL;
	}
}

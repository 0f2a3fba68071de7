#include "recorder/tally/steps.h"

/* Larger blocks are rare and slow to make. Leaving them out keeps every sum far from overflow. */
#define MAX_TALLIED_BYTES (UINT64_C(1) << 28)

/* A ring's events take twice their room in it, and are best worked on while they are in the cache. */
enum { EVENTS_PER_RESERVE = 1024, MAX_RING_EVENTS = 32 * EVENTS_PER_RESERVE };

enum record_use { RECORD_IS_EVENT, RECORD_IS_SKIPPED, RECORD_ENDS_TALLY };

struct decoder {
	struct ring_tally *ring;
	const struct process_stream *stream;
	uint64_t owner;
	enum thread_id thread; /* NO_THREAD after a RECORD_THREAD, whose effect is not known yet */
};

static uint32_t defer(struct ring_tally *ring, struct deferred_record deferred)
{
	deferred.event = ring->events.count;
	vec_push(&ring->deferred, deferred);
	return ring->deferred.count - 1;
}

NOINLINE static uint32_t defer_class(struct ring_tally *ring, uint64_t key, uint64_t stack_hash, uint64_t size)
{
	uint32_t number = idmap_get(&ring->numbers, key);

	if (number == 0 || ring->deferred.items[number - 1].size != size) {
		number = 1 + defer(ring, (struct deferred_record){ .record.tag = RECORD_ALLOCATE,
		                                                   .stack_hash = stack_hash,
		                                                   .size = size });
		idmap_put(&ring->numbers, key, number);
	}
	return DEFERRED_CLASS + number - 1;
}

static bool is_own_first_ring(const struct decoder *decoder, struct record record)
{
	if (record.operand < sizeof(struct thread_record))
		return false;

	ring_index first = ((const volatile struct thread_record *)record.body)->first_ring;

	return first < decoder->stream->rings.count && decoder->stream->rings.items[first] == decoder->ring->state;
}

NOINLINE static enum record_use decode_sized(struct decoder *decoder, struct record record, struct tally_event *event)
{
	const struct recording *recording = decoder->stream->recording;

	switch (record.tag) {
	case RECORD_TIME:
		return record.operand == sizeof(uint64_t) && MIN(recording_tick_at(recording, *record.body),
		                                                 decoder->ring->process->last_tick) <= recording->tick
		               ? RECORD_IS_SKIPPED
		               : RECORD_ENDS_TALLY;
	case RECORD_STACK:
		if (stack_table_knows(decoder->stream, record.body, record.operand / sizeof(uint64_t)))
			return RECORD_IS_SKIPPED;
		break;
	case RECORD_THREAD:
		if (!is_own_first_ring(decoder, record))
			return RECORD_ENDS_TALLY;
		decoder->thread = NO_THREAD;
		decoder->owner = hash_word(decoder->owner, decoder->ring->deferred.count + 1);
		break;
	case RECORD_THREAD_NAME:
	case RECORD_RANGE:
	case RECORD_KERNEL:
	case RECORD_OWN_MEMORY:
	case RECORD_NAMED_FRAME:
		break;
	default:
		return RECORD_ENDS_TALLY;
	}
	event->deferred = defer(decoder->ring, (struct deferred_record){ .record = record });
	return RECORD_IS_EVENT;
}

static void end_tally_at(struct process_tally *process, uint64_t stamp)
{
	for (uint64_t last = process->last_stamp; stamp < last;)
		if (atomic_compare_exchange_weak(&process->last_stamp, &last, stamp))
			break;
}

void tally_decode(struct ring_tally *ring)
{
	struct process_tally *process = ring->process;
	const struct event_sink *sink = &process->stream->recording->sinks[LEDGER_HEAP];
	const struct idmap class_of_key = sink->class_of_key;
	const struct allocation_class *classes = sink->counter.classes.items;
	struct ring_state *state = ring->state;
	struct decoder decoder = { ring, process->stream, ring_state_owner(state, process->stream->recording),
		                   state->thread };
	struct ring_reader reader = state->reader;
	uint64_t first_stamp = process->first_stamp, stamp = MAX(first_stamp, state->next_stamp), last_stamp = 0;
	uint64_t freed_bytes = state->next_freed_bytes;
	struct tally_event *event = NULL, *reserved_end = NULL;
	uint32_t *position = NULL;
	size_t count = 0;
	struct record record;
	/* A signal handler's ring shares its thread's last block with another ring. */
	enum record_use use = state->first == state ? RECORD_IS_SKIPPED : RECORD_ENDS_TALLY;
	enum peek_result result = PEEK_EMPTY;

	ring->first_thread = state->thread;
	ring->last_blocks = state->last_blocks;
	ring->deferred.count = 0;
	idmap_clear(&ring->numbers);
	while (use != RECORD_ENDS_TALLY && (result = ring_reader_peek(&reader, &record)) == PEEK_RECORD) {
		if (unlikely(event == reserved_end)) {
			if (count == MAX_RING_EVENTS)
				break;
			vec_reserve(&ring->events, count + EVENTS_PER_RESERVE);
			vec_reserve(&ring->positions, count + EVENTS_PER_RESERVE);
			event = ring->events.items + count;
			position = ring->positions.items + count;
			reserved_end = event + EVENTS_PER_RESERVE;
			last_stamp = process->last_stamp;
		}
		stamp = MAX(stamp, record.stamp);
		if (unlikely(stamp > last_stamp))
			break;
		use = likely(record.operand != 0) ? RECORD_IS_EVENT : RECORD_ENDS_TALLY;
		if (record.tag == RECORD_ALLOCATE) {
			uint64_t stack_hash = record.body[0], size = record.body[1];
			uint64_t key = event_sink_key(decoder.owner, stack_hash, size);
			uint32_t class_id = idmap_get(&class_of_key, key) - 1;

			if (unlikely(size > MAX_TALLIED_BYTES))
				use = RECORD_ENDS_TALLY;
			if (unlikely(class_id == NO_CLASS || classes[class_id].size != size ||
			             classes[class_id].thread != decoder.thread)) {
				ring->events.count = count;
				class_id = defer_class(ring, key, stack_hash, size);
			}
			event->class_id = class_id;
		} else if (likely(record.tag >= RECORD_FREE && record.tag <= RECORD_FREE_END)) {
			event->usable_bytes = freed_bytes;
			use = unlikely(freed_bytes > MAX_TALLIED_BYTES) ? RECORD_ENDS_TALLY : use;
		} else if (record.tag == RECORD_FREED_SIZE) {
			freed_bytes = record.operand;
			use = RECORD_IS_SKIPPED;
		} else {
			ring->events.count = count;
			use = decode_sized(&decoder, record, event);
		}
		ring_reader_consume(&reader, &record);
		if (likely(use == RECORD_IS_EVENT)) {
			event->head = record.operand << RECORD_OPERAND_SHIFT | record.tag;
			event++->time = stamp - first_stamp;
			*position++ = record.end;
			count++;
		}
	}
	ring->events.count = count;
	ring->is_full = count == MAX_RING_EVENTS;
	if (use == RECORD_ENDS_TALLY || result == PEEK_CORRUPT || ring->is_full)
		end_tally_at(process, stamp);
}

size_t tally_events_before(const struct ring_tally *ring, uint64_t time)
{
	size_t low = 0;

	for (size_t high = ring->events.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (ring->events.items[middle].time < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

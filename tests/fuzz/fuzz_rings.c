/* The ring decoder. Whatever a process writes there, the trace must be readable, and its summary match its events. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/support_recording.h"

enum { RINGS = 2, RING_BYTES = 16 << 10 };

/* Small numbers and known stacks are rare among random words, so most bytes of the input stand for one of those. */
static uint64_t next_word(struct cursor *in)
{
	uint8_t choice = *in->next++;
	uint64_t word = 0;

	if (choice < 0x80)
		return choice;
	if (choice < 0xc0 && cursor_left(in) > 0)
		return (uint64_t)*in->next++ << RECORD_OPERAND_SHIFT | (choice & 0x1f) |
		       (choice & 0x20 ? RECORD_STAMPED : 0);
	if (choice < 0xd0)
		return EMPTY_STACK_HASH;
	if (choice < 0xe0)
		return stack_hash_extend(EMPTY_STACK_HASH, choice % 4, 0);

	struct cursor bytes = cursor_take(in, MIN(cursor_left(in), sizeof(word)));

	memcpy(&word, bytes.next, cursor_left(&bytes));
	return word;
}

static void feed(struct test_recording *test, struct ring *const rings[RINGS], struct cursor in)
{
	enum { NEXT_RING = 0xff, NEXT_ROUND = 0xfe, SET_HEAD = 0xfd };
	uint64_t now_ms = 0;
	size_t current = 0;

	while (cursor_left(&in) >= 2) {
		struct ring *ring = rings[current];

		if (*in.next == NEXT_RING)
			current = (current + 1) % RINGS;
		else if (*in.next == NEXT_ROUND)
			test_recording_drain(test, now_ms += 25);
		else if (*in.next == SET_HEAD)
			ring->head = *++in.next;
		else {
			ring->words[ring->head++ % ring_capacity(RING_BYTES)] = next_word(&in);
			continue;
		}
		in.next++;
	}
	test_recording_drain(test, now_ms + 25);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct test_recording test;
	struct ring *rings[RINGS];
	struct profile summed, replayed;
	struct xt_error err;

	test_recording_open(&test, size % 4 == 0 ? 64 : 0);
	tallier_init(&test.recording.tallier, 1);
	test.recording.tallier.min_events = size % 2;
	test.recording.tunables.warn = NULL;
	test.recording.sinks[LEDGER_HEAP].sweep_at = 4;
	test.stream.header->ring_count = RINGS;
	test.stream.header->next_stamp = 100;
	for (size_t i = 0; i < RINGS; i++) {
		rings[i] = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, test.rings_fd,
		                (off_t)(getpagesize() + i * test.welcome.ring_stride));
		rings[i]->mapped_bytes = RING_BYTES;
	}
	feed(&test, rings, cursor_over(data, size));

	buffer trace = test_recording_finish(&test);

	if (!profile_load_bytes(&summed, "t", trace.items, trace.count, &(struct load_request){ 0 }, &err) ||
	    !profile_load_bytes(&replayed, "t", trace.items, trace.count,
	                        &(struct load_request){ .force_replay = true }, &err) ||
	    summed.unfinished || !ledgers_are_equal(&summed.ledgers[LEDGER_HEAP], &replayed.ledgers[LEDGER_HEAP]) ||
	    !ledgers_are_equal(&summed.ledgers[LEDGER_MAPPED], &replayed.ledgers[LEDGER_MAPPED]))
		abort();
	profile_destroy(&summed);
	profile_destroy(&replayed);
	vec_free(&trace);
	for (size_t i = 0; i < RINGS; i++)
		munmap(rings[i], RING_BYTES);
	return 0;
}

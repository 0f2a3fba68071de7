#include "preload/fork_pacing.h"

#include "preload/producer.h"
#include "preload/system.h"

enum { BURST_GAP_MS = 10, UNPACED_FORKS = 3, MAX_WAIT_MS = 50 };

void fork_pacing_wait(struct caller caller)
{
	/* Threads that race here only miscount the burst. */
	static _Atomic uint64_t last_fork_ms, forks_in_burst;
	KEEP_ERRNO;
	uint64_t now_ms = (system_now_ns() - shim.epoch_ns) / 1000000;

	forks_in_burst = now_ms - last_fork_ms > BURST_GAP_MS ? 1 : forks_in_burst + 1;

	struct producer *producer = forks_in_burst > UNPACED_FORKS ? producer_begin(caller) : NULL;

	if (producer) {
		/* Any record would do: the round that takes it also serves the children that are waiting. */
		if (ring_writer_send(&producer->writer, RECORD_TIME, &now_ms, sizeof(now_ms), NULL))
			ring_writer_flush(&producer->writer, MAX_WAIT_MS);
		producer_end(producer);
	}
	last_fork_ms = (system_now_ns() - shim.epoch_ns) / 1000000;
}

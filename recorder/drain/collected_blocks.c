#include "recorder/drain/collected_blocks.h"

void collected_blocks_keep(struct process_stream *stream, const uint64_t *addresses, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (addresses[i] != 0 && block_table_slot(&stream->blocks, addresses[i])->address != 0)
			idmap_put(&stream->survivors, addresses[i], 1);
}

static void free_in_shard(struct process_stream *stream, struct event_sink *sink, struct block_shard *shard)
{
	for (struct block *slot = shard->slots; slot <= shard->slots + shard->mask; slot++) {
		/* Removing a block may move another one into its slot. */
		while ((slot->address & COLLECTED_ADDRESS_BITS) == COLLECTED_ADDRESS_BITS &&
		       idmap_get(&stream->survivors, slot->address) == 0) {
			event_sink_free(sink, slot->class_id, slot->tick, false);
			block_shard_remove(shard, slot);
			recording_flush_if_full(stream->recording, sink);
		}
	}
}

void collected_blocks_free(struct process_stream *stream)
{
	struct event_sink *sink = &stream->recording->sinks[LEDGER_HEAP];

	event_sink_catch_up(sink, stream->recording->tick);
	for (unsigned index = 0; index < stream->blocks.shard_count; index++)
		free_in_shard(stream, sink, &stream->blocks.shards[index]);
	idmap_destroy(&stream->survivors);
}

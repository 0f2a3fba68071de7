#include "common/trace/samples_writer.h"

void samples_writer_add_rss(struct samples_writer *writer, uint64_t time_ms, uint32_t process, uint64_t bytes)
{
	buffer_numbers(&writer->packet.sections[SAMPLES_RSS], time_ms - writer->last_ms, process, bytes / 1024);
	writer->last_ms = time_ms;
}

static void write_kernel(struct samples_writer *writer, struct kernel_sample *sample)
{
	if (sample->count > 0)
		buffer_numbers(&writer->packet.sections[SAMPLES_KERNEL], sample->tick, sample->marks, sample->thread,
		               sample->stack, sample->call, sample->count, sample->bytes);
	sample->count = 0;
}

void samples_writer_add_kernel(struct samples_writer *writer, struct kernel_sample sample)
{
	enum { MAX_ADDED_CALLS = 1024 };

	for (struct kernel_sample *sum = writer->recent; sum < writer->recent + LENGTH(writer->recent); sum++) {
		if (sum->count > 0 && sum->count < MAX_ADDED_CALLS && sum->tick == sample.tick &&
		    sum->marks == sample.marks && sum->thread == sample.thread && sum->stack == sample.stack &&
		    sum->call == sample.call) {
			sum->count += sample.count;
			sum->bytes += sample.bytes;
			return;
		}
	}

	struct kernel_sample *oldest = &writer->recent[writer->next_recent++ % LENGTH(writer->recent)];

	write_kernel(writer, oldest);
	*oldest = sample;
}

void samples_writer_submit(struct samples_writer *writer)
{
	for (size_t i = 0; i < LENGTH(writer->recent); i++)
		write_kernel(writer, &writer->recent[i]);
	packet_builder_submit(&writer->packet);
	writer->last_ms = 0;
}

/* Encodes RSS samples and malloc's kernel calls. Zeroed but for `packet`, it is ready. */
#pragma once
#include "common/trace/writer.h"

struct kernel_sample {
	uint64_t tick, marks;
	uint32_t thread, stack, call;
	uint64_t count, bytes;
};

struct samples_writer {
	struct packet_builder packet;
	uint64_t last_ms;
	struct kernel_sample recent[16]; /* a loop's calls within one tick are added up here */
	size_t next_recent;
};

/* Times must not go back. */
void samples_writer_add_rss(struct samples_writer *writer, uint64_t time_ms, uint32_t process, uint64_t bytes);
void samples_writer_add_kernel(struct samples_writer *writer, struct kernel_sample sample);
void samples_writer_submit(struct samples_writer *writer);

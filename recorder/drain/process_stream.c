#include "recorder/drain/process_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/safe_open.h"

/* The file is sparse, but `ulimit -f` applies to its length all the same. */
static void choose_geometry(struct welcome *welcome)
{
	enum { ENOUGH_RINGS = 256 };
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
	size_t page = getpagesize();

	getrlimit(RLIMIT_FSIZE, &limit);

	uint64_t room = limit.rlim_cur > page ? limit.rlim_cur - page : 0;

	welcome->ring_stride = RING_MAX_STRIDE;
	while (welcome->ring_stride > RING_MIN_STRIDE && room / welcome->ring_stride < ENOUGH_RINGS)
		welcome->ring_stride /= 2;
	welcome->ring_count = MIN(room / welcome->ring_stride, RING_MAX_COUNT);
}

static void *map_page(int fd, off_t offset)
{
	void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);

	return page == MAP_FAILED ? NULL : page;
}

int process_stream_open(struct process_stream *stream, struct recording *recording, struct welcome *welcome)
{
	choose_geometry(welcome);
	*stream = (struct process_stream){
		.recording = recording,
		.ring_stride = welcome->ring_stride,
		.max_rings = welcome->ring_count,
		.use_counter = welcome->use_counter,
		.no_module = { .key_offset = welcome->generated_code_salt, .announced = true },
	};
	block_table_init(&stream->blocks);
	if (welcome->ring_count == 0) {
		errno = EFBIG;
		return -1;
	}

	int fd = memfd_create("xtrack-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	/* Sealed, so that the process cannot cut the file under the recorder's mappings. */
	if (fd >= 0 && ftruncate(fd, (off_t)(getpagesize() + stream->ring_stride * stream->max_rings)) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
	    (stream->header = map_page(fd, 0)) && (stream->next_ring_page = map_page(fd, getpagesize())))
		return fd;
	close_if_open(&fd);
	return -1;
}

void process_stream_close(struct process_stream *stream)
{
	vec_for(entry, &stream->rings) {
		struct ring_state *ring = *entry;

		ring_reader_close(&ring->reader);
		vec_free(&ring->pending_frees);
		free(ring->started_program);
		pending_unmaps_destroy(&ring->pending_unmaps);
		free(ring);
	}
	if (stream->next_ring_page)
		munmap(stream->next_ring_page, getpagesize());
	if (stream->header)
		munmap(stream->header, getpagesize());
	vec_free(&stream->rings);
	vec_free(&stream->due);
	vec_free(&stream->recent_frees);
	vec_free(&stream->older_frees.by_size);
	vec_free(&stream->modules);
	vec_free(&stream->own_memory);
	idmap_destroy(&stream->survivors);
	generated_code_destroy(&stream->generated_code);
	block_table_destroy(&stream->blocks);
	mapped_ranges_destroy(&stream->ranges);
	stream->next_ring_page = stream->header = NULL;
}

bool ring_state_begin_free(struct ring_state *ring, struct block block)
{
	/* A realloc that a signal handler jumped out of leaves its block pending for good. */
	enum { MAX_PENDING_FREES = 64 };

	if (ring->pending_frees.count == MAX_PENDING_FREES)
		return false;
	vec_push(&ring->pending_frees, block);
	return true;
}

bool ring_state_end_free(struct ring_state *ring, uint64_t address, struct block *block)
{
	for (size_t index = ring->pending_frees.count; index-- > 0;) {
		if (ring->pending_frees.items[index].address != address)
			continue;
		*block = ring->pending_frees.items[index];
		ring->pending_frees.items[index] = ring->pending_frees.items[--ring->pending_frees.count];
		return true;
	}
	return false;
}

void process_stream_remember_free(struct process_stream *stream, struct address_range freed)
{
	size_t slot = stream->free_count++ % RECENT_FREES;

	vec_extend(&stream->recent_frees, slot + 1);
	stream->recent_frees.items[slot] = freed;
}

uint64_t process_stream_live_bytes(const struct process_stream *stream)
{
	const struct cost_counter *counter = &stream->recording->sinks[LEDGER_HEAP].counter;

	return stream->process < counter->processes.count ? counter->processes.items[stream->process].live_bytes : 0;
}

bool process_stream_reject(struct process_stream *stream, const char *cause)
{
	stream->corruption = stream->corruption ? stream->corruption : cause;
	return false;
}

bool process_stream_map_rings(struct process_stream *stream)
{
	size_t count = atomic_load(&stream->header->ring_count);

	if (count > stream->max_rings || count < stream->rings.count)
		return process_stream_reject(stream, "its count of rings is wrong");
	while (stream->rings.count < count) {
		struct ring *shared = ring_map_next(&stream->next_ring_page, stream->ring_stride, getpagesize());

		if (!shared)
			return process_stream_reject(stream, "xtrack ran out of address space for its rings");

		struct ring_state *ring = xcalloc(1, sizeof(*ring));

		*ring = (struct ring_state){ .reader = { .ring = shared, .mapped_bytes = getpagesize() },
			                     .first = ring,
			                     .thread = NO_THREAD };
		vec_push(&stream->rings, ring);
		if (shared->mapped_bytes == 0)
			return process_stream_reject(stream, "its count of rings is wrong");
	}
	return true;
}

bool process_stream_find_stack(struct process_stream *stream, uint64_t hash, enum stack_id *stack)
{
	uint32_t found = idmap_get(&stream->recording->stacks.stack_of_hash, hash);

	*stack = found - 1;
	return found != 0 || stack_table_recover(stream->recording, hash, stack) ||
	       process_stream_reject(stream, "an event names an unknown stack");
}

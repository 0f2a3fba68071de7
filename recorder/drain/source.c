#include "recorder/drain/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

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

int source_open(struct source *source, struct recording *recording, struct welcome *welcome)
{
	choose_geometry(welcome);
	*source = (struct source){
		.recording = recording,
		.ring_stride = welcome->ring_stride,
		.max_rings = welcome->ring_count,
		.use_tsc = welcome->use_tsc,
	};
	block_table_init(&source->blocks);
	if (welcome->ring_count == 0) {
		errno = EFBIG;
		return -1;
	}

	int fd = memfd_create("xtrack-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	/* Sealed, so that the process cannot cut the file under the recorder's mappings. */
	if (fd >= 0 && ftruncate(fd, (off_t)(getpagesize() + source->ring_stride * source->max_rings)) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
	    (source->header = map_page(fd, 0)) && (source->frontier = map_page(fd, getpagesize())))
		return fd;

	int error = errno;

	if (fd >= 0)
		close(fd);
	errno = error;
	return -1;
}

void source_close(struct source *source)
{
	vec_for(entry, &source->lanes) {
		struct lane *lane = *entry;

		ring_reader_close(&lane->reader);
		vec_free(&lane->parked_blocks);
		parked_ranges_destroy(&lane->parked_ranges);
		free(lane);
	}
	if (source->frontier)
		munmap(source->frontier, getpagesize());
	if (source->header)
		munmap(source->header, getpagesize());
	vec_free(&source->lanes);
	vec_free(&source->due);
	vec_free(&source->modules);
	vec_free(&source->own_memory);
	block_table_destroy(&source->blocks);
	mapped_ranges_destroy(&source->ranges);
	source->frontier = source->header = NULL;
}

uint64_t source_live_bytes(const struct source *source)
{
	const struct tally *tally = &source->recording->books[LEDGER_HEAP].tally;

	return source->process < tally->processes.count ? tally->processes.items[source->process].live_bytes : 0;
}

bool source_reject(struct source *source, const char *cause)
{
	source->corruption = source->corruption ? source->corruption : cause;
	return false;
}

bool source_find_lanes(struct source *source)
{
	size_t count = atomic_load(&source->header->ring_count);

	if (count > source->max_rings || count < source->lanes.count)
		return source_reject(source, "its count of rings is wrong");
	while (source->lanes.count < count) {
		struct ring *ring = ring_map_next(&source->frontier, source->ring_stride, getpagesize());

		if (!ring)
			return source_reject(source, "xtrack ran out of address space for its rings");

		struct lane *lane = xcalloc(1, sizeof(*lane));

		*lane = (struct lane){ .reader = { .ring = ring, .mapped_bytes = getpagesize() },
			               .first = lane,
			               .thread = NO_THREAD };
		vec_push(&source->lanes, lane);
		if (ring->mapped_bytes == 0)
			return source_reject(source, "its count of rings is wrong");
	}
	return true;
}

bool source_stack_of(struct source *source, uint64_t hash, uint32_t *stack)
{
	uint32_t found = idmap_get(&source->recording->stacks.stack_of_hash, hash);

	*stack = found - 1;
	return found != 0 || source_reject(source, "an event names an unknown stack");
}

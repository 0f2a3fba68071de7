#include "recorder/tracee.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/protocol/limits.h"
#include "common/protocol/older_systems.h"
#include "recorder/processes.h"
#include "recorder/sandbox_notes.h"
#include "recorder/say.h"

/* The start of Linux 6.15's struct pidfd_info, which older headers lack. */
struct exit_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t wait_status;
};

#define GET_EXIT_INFO _IOWR(0xff, 11, struct exit_info)
enum { EXIT_INFO_MASK = 1 << 3 };

void tracee_watch(struct tracee *tracee, struct doorbell *bell, struct resident_budget *budget, bool keeps_descriptors)
{
	tracee->rss.pid = tracee->source.pid;
	tracee->watch.budget = budget;
	tracee->pidfd = keeps_descriptors ? (int)syscall(SYS_pidfd_open, tracee->source.pid, 0) : -1;
	if (tracee->pidfd >= 0 && !doorbell_watch(bell, tracee->pidfd, tracee)) {
		close(tracee->pidfd);
		tracee->pidfd = -1;
	}
}

bool tracee_has_rings(const struct tracee *tracee)
{
	char *maps = procfs_read(tracee->source.pid, "maps", NULL);
	bool has_rings = !maps || !*maps || strstr(maps, "/memfd:xtrack-rings");

	free(maps);
	return has_rings;
}

void tracee_set_state(struct tracee *tracee, enum recording_state state)
{
	if (state != tracee->state || state == RECORDING_OVER)
		atomic_store(&tracee->source.header->state, state);
	tracee->state = state;
	atomic_fetch_add(&tracee->source.header->attention, 1);
}

static size_t next_blocks(const void *context, size_t *position, struct resident_block *blocks, size_t capacity)
{
	const struct source *source = context;
	const struct kind *kinds = source->recording->books[LEDGER_HEAP].tally.kinds.items;
	size_t count = 0, index = *position;

	for (; index <= source->blocks.mask && count < capacity; index++) {
		const struct block *block = &source->blocks.slots[index];

		if (block->address != 0 && !(block->address & POOL_ADDRESS_BIT))
			blocks[count++] = (struct resident_block){ block->address, kinds[block->kind].size,
				                                   kinds[block->kind].stack };
	}
	*position = index;
	return count;
}

static void take_snapshot(struct tracee *tracee)
{
	struct source *source = &tracee->source;
	struct catalog *catalog = &source->recording->catalog;
	piece_list pieces = { 0 };
	VEC(struct address_range) mapped = { 0 };
	VEC(uint64_t) stack_addresses = { 0 };

	mapped_ranges_list(&source->ranges, &pieces);
	vec_for(piece, &pieces)
		vec_push(&mapped, (struct address_range){ piece->start, piece->end });
	vec_for(lane, &source->lanes)
		vec_push(&stack_addresses, (*lane)->stack_address);

	struct resident_subject subject = {
		.pid = source->pid,
		.process = source->process,
		.glibc_malloc = catalog->processes.items[source->process].allocator == 0,
		.knows_all_blocks = !catalog->windowed && catalog->sample_bytes == 0 && !source->has_paused,
		.inherited_bytes = tracee->inherited_bytes,
		.next_blocks = next_blocks,
		.context = source,
		.mapped = mapped.items,
		.mapped_count = mapped.count,
		.tracer = source->own_memory.items,
		.tracer_count = source->own_memory.count,
		.stack_addresses = stack_addresses.items,
		.stack_address_count = stack_addresses.count,
	};

	resident_watch_take(&tracee->watch, &subject, source->recording->now_ms, &catalog->names);
	tracee->records_at_snapshot = source->record_count;
	vec_free(&pieces);
	vec_free(&mapped);
	vec_free(&stack_addresses);
}

void tracee_sample(struct tracee *tracee, bool is_last)
{
	struct source *source = &tracee->source;
	struct resident_sample sample = {
		.now_ms = source->recording->now_ms,
		.heap_bytes = source_live_bytes(source),
		.active = source->record_count != tracee->records_at_snapshot,
	};
	uint64_t high_water_bytes;

	if (tracee->has_last_snapshot || tracee->left_by_exec)
		return;

	bool has_memory = rss_reader_read(&tracee->rss, &sample.rss_bytes);

	if (tracee->pidfd < 0)
		rss_reader_close(&tracee->rss);
	if (!has_memory)
		return;
	if (sample.rss_bytes != tracee->rss_bytes)
		samples_writer_add_rss(&source->recording->samples, sample.now_ms, source->process, sample.rss_bytes);
	tracee->rss_bytes = sample.rss_bytes;
	tracee->peak_rss_bytes = MAX(tracee->peak_rss_bytes, sample.rss_bytes);
	/* The kernel's mark catches a peak between samples, but covers the time before a window too. */
	if (is_last && !source->recording->catalog.windowed &&
	    procfs_status_number(source->pid, "VmHWM", &high_water_bytes))
		tracee->peak_rss_bytes = MAX(tracee->peak_rss_bytes, high_water_bytes);
	if (!source->corruption &&
	    (is_last ? resident_watch_due_at_end(&tracee->watch, sample) : resident_watch_due(&tracee->watch, sample)))
		take_snapshot(tracee);
	tracee->has_last_snapshot = is_last;
}

/* Only a parent is told how a process ended, but the kernel shows it while it is a zombie and, if new enough, after. */
static bool find_wait_status(const struct tracee *tracee, int *status)
{
	struct exit_info info = { .mask = EXIT_INFO_MASK };

	*status = tracee->wait_status;
	if (tracee->has_wait_status)
		return true;
	if (tracee->source.announced_exit) {
		*status = W_EXITCODE(tracee->source.exit_status, 0);
		return true;
	}
	if (process_zombie_status(tracee->source.pid, status))
		return true;
	if (tracee->pidfd < 0 || ioctl(tracee->pidfd, GET_EXIT_INFO, &info) != 0 || !(info.mask & EXIT_INFO_MASK))
		return false;
	*status = info.wait_status;
	return true;
}

void tracee_end(struct tracee *tracee, enum ending ending)
{
	struct source *source = &tracee->source;
	struct recording *recording = source->recording;
	uint64_t lost = source->corruption ? 0 : atomic_load(&source->header->lost_events);
	int status, code = 0;

	if (recording->is_at_limit)
		ending = ENDED_DETACHED;
	else if (tracee->left_by_exec)
		ending = ENDED_EXEC;
	else if (ending == ENDED_UNKNOWN && find_wait_status(tracee, &status))
		ending = WIFSIGNALED(status) ? (code = WTERMSIG(status), ENDED_SIGNAL)
		                             : (code = WEXITSTATUS(status), ENDED_EXIT);
	/* A process takes its first ring as soon as it has joined. */
	if (source->lanes.count == 0 && lost == 0 && !source->corruption &&
	    (ending == ENDED_EXIT || ending == ENDED_EXEC))
		recording_note(
			recording, NOTE_INCOMPLETE,
			"%.200s is not recorded: it needs three free descriptors and some address space to join; "
			"see `ulimit -n` and `ulimit -v`.",
			catalog_text(&recording->catalog, recording->catalog.processes.items[source->process].command));
	sandbox_notes_for_process(source, ending == ENDED_SIGNAL ? code : 0);
	tracee->has_ended = true;
	recording->catalog.lost_events += MIN(lost, LIMIT_BLOCK_BYTES);
	recording_edit_process(recording, source->process)->peak_rss_bytes = tracee->peak_rss_bytes;
	recording_end_process(recording, source->process, ending, code);
	resident_watch_finish(&tracee->watch, &recording->catalog);
	say_debug("process %d: %s, after %llu records in %zu rings", source->pid,
	          process_ending_text(&recording->catalog.processes.items[source->process]).text,
	          (unsigned long long)source->record_count, source->lanes.count);
}

void tracee_close(struct tracee *tracee)
{
	tracee_set_state(tracee, RECORDING_OVER);
	rss_reader_close(&tracee->rss);
	if (tracee->pidfd >= 0)
		close(tracee->pidfd);
	source_close(&tracee->source);
	free(tracee);
}

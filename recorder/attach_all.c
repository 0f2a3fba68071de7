#include "recorder/attach_all.h"

#include <stdio.h>
#include <unistd.h>

#include "recorder/attach/attach.h"
#include "recorder/log.h"
#include "recorder/processes.h"
#include "recorder/signals.h"
#include "recorder/status.h"

struct attachment {
	struct supervisor *supervisor;
	const char *shim_path, *tunables;
	pid_t pid; /* in hand */
	size_t count;
	uint64_t longest_pause_ns;
};

/* Only the targets need the tunables: their children inherit the effect. */
static bool welcome(void *context, int socket, struct xt_error *err)
{
	struct attachment *attachment = context;
	struct process_table *table = &attachment->supervisor->processes;
	AUTO_FREE char *command = procfs_command_line(attachment->pid) ?: xstrdup("");

	if (table->joins == 0)
		table->started_ns = monotonic_ns();
	table->is_attached = true;
	table->attaching_pid = attachment->pid;
	snprintf(table->welcome.tunables, sizeof(table->welcome.tunables), "%s", attachment->tunables);
	bool is_added = process_table_add(table, socket, attachment->pid, command, err);

	table->welcome.tunables[0] = '\0';
	table->attaching_pid = 0;
	return is_added;
}

/* A child that was forked after its parent was attached to joins by itself. */
static bool has_joined(const struct attachment *attachment, pid_t pid)
{
	if (attachment->count > 0)
		supervisor_serve_once(attachment->supervisor);
	return attachment->count > 0 && process_table_find(&attachment->supervisor->processes, pid);
}

static bool attach_one(struct attachment *attachment, pid_t pid, struct xt_error *err)
{
	struct injection injection = { pid, attachment->shim_path, welcome, .context = attachment };

	attachment->pid = pid;
	if (!has_joined(attachment, pid) && !inject_shim(&injection, err) && !has_joined(attachment, pid))
		return false;
	attachment->count++;
	attachment->longest_pause_ns = MAX(attachment->longest_pause_ns, injection.paused_ns);
	return true;
}

/* Leaves out xtrack itself, which a shell in the tree may have started. */
static void add_children(pid_t pid, pid_list *pids, struct idmap *listed)
{
	AUTO_FREE pid_list children = { 0 };

	procfs_list_children(pid, &children);
	vec_for(child, &children) {
		if (*child != getpid() && !idmap_get(listed, *child)) {
			idmap_put(listed, *child, 1);
			vec_push(pids, *child);
		}
	}
}

static void mention_descendants(struct attachment *attachment, const pid_list *pids, size_t named)
{
	size_t untraced = 0;

	for (size_t i = named; i < pids->count; i++)
		untraced += !process_table_find(&attachment->supervisor->processes, pids->items[i]) &&
		            !process_has_died(pids->items[i]);
	if (untraced > 0)
		recording_note(&attachment->supervisor->recording, NOTE_WARNING,
		               "%zu older %s not recorded. If the work is done there, add --tree.", untraced,
		               untraced == 1 ? "child process is" : "child processes are");
}

bool attach_all(struct supervisor *supervisor, const char *shim_path, const char *tunables, struct xt_error *err)
{
	const struct options *options = supervisor->options;
	struct attachment attachment = { supervisor, shim_path, .tunables = tunables };
	struct process_table *table = &supervisor->processes;
	enum recording_state state = table->state;
	AUTO_FREE pid_list pids = options->pids;
	AUTO_IDMAP listed = { 0 };

	vec_unshare(&pids);
	vec_for(pid, &pids)
		idmap_put(&listed, *pid, 1);
	/* No ring is drained during an attach, so those that come first must not fill theirs. */
	if (options->tree || pids.count > 1)
		table->state = RECORDING_WAITS;
	/* Parents come first, so that a child which is forked meanwhile is either listed or joins. */
	for (size_t i = 0; i < pids.count; i++) {
		pid_t pid = pids.items[i];
		bool is_named = i < options->pids.count;

		if ((is_named || options->tree) && !attach_one(&attachment, pid, err)) {
			if (is_named || signal_is_pending(SIGINT) || signal_is_pending(SIGTERM))
				return false;
			if (!process_has_died(pid))
				recording_note(&supervisor->recording, NOTE_WARNING, "A descendant was not traced: %s.",
				               err->text);
		}
		add_children(pid, &pids, &listed);
	}
	if (!options->tree)
		mention_descendants(&attachment, &pids, options->pids.count);
	if (table->state != state)
		process_table_set_state(table, state);
	process_table_read_clock(table);
	supervisor->attached_ms = supervisor->recording.now_ms;
	status_print_start(supervisor_trace_name(supervisor));
	if (attachment.count == 1)
		log_info("attached to process %d, which was paused for %.1fms; Ctrl-C detaches", pids.items[0],
		         (double)attachment.longest_pause_ns / 1e6);
	else
		log_info("attached to %zu processes, which were each paused for at most %.1fms; Ctrl-C detaches",
		         attachment.count, (double)attachment.longest_pause_ns / 1e6);
	return true;
}

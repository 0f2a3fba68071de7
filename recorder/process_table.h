/* The processes that are being recorded: adding them, draining them in rounds, and removing them. */
#pragma once
#include "recorder/listener.h"
#include "recorder/pss_watch.h"

struct process_table {
	struct recording *recording;
	struct wakeup *wakeup;
	struct welcome welcome; /* what all welcomes have in common */
	enum recording_state state;
	uint64_t started_ns;
	size_t max_with_descriptors;
	bool is_attached;
	pid_t attaching_pid; /* while its welcome is sent */

	VEC(struct tracee *) tracees;
	VEC(struct process_stream *) streams; /* those of `tracees`, in the same order */
	struct resident_budget budget;
	struct pss_watch pss;
	struct leak_check_policy leak_check;
	uint64_t announced_tick, next_sample_ms, joins;
	uint32_t new_processes; /* joins, not counting those after an exec */
};

/* Reads the clock into the recording. */
void process_table_read_clock(struct process_table *table);

/* Sends the welcome. The caller keeps the socket. */
bool process_table_add(struct process_table *table, int socket, pid_t pid, const char *command, struct xt_error *err);

/* Deals with a hello of any kind, and closes its socket. */
void process_table_receive(struct process_table *table, const struct connection *connection);

struct tracee *process_table_find(const struct process_table *table, pid_t pid);

/* Drains all rings, and ends the processes that have died. Threads that wait go on at process_table_release(). */
void process_table_drain(struct process_table *table, bool expects_new_process);
void process_table_release(struct process_table *table);

void process_table_set_state(struct process_table *table, enum recording_state state);

/* Whether every process has said that it is exiting. */
bool process_table_is_exiting(const struct process_table *table);

/* A file of a rotating set ends, and the next one's clock starts `shift_ms` into it. */
void process_table_end_file(struct process_table *table, uint64_t shift_ms);

/* Ends them all; live ones run on untraced. One that is in its exit hook waits until process_table_close(). */
void process_table_end_all(struct process_table *table);
void process_table_close(struct process_table *table);

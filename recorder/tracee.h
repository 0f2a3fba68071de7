/* A traced process from the outside: whether it lives, how it ended, and its resident memory. */
#pragma once
#include "common/base/procfs.h"
#include "recorder/drain/process_stream.h"
#include "recorder/leaks/check.h"
#include "recorder/wakeup.h"

struct tracee {
	struct process_stream stream;
	int pidfd; /* -1 before Linux 5.3, or if descriptors are scarce: then it is polled */
	bool has_died;
	bool has_wait_status;
	int wait_status;
	bool left_by_exec;   /* for a program that cannot be traced */
	bool is_attached;    /* or forked from a process that is */
	bool has_lost_rings; /* at the last look: it has called exec */
	bool has_last_snapshot, has_ended;
	bool has_wrong_state;
	enum recording_state state; /* what its header should say */

	struct rss_reader rss;
	struct resident_watch watch;
	struct leak_check_state leak_check;
	uint64_t rss_bytes, peak_rss_bytes, inherited_bytes;
	uint64_t counted_lost_events;
	name_id title; /* 0 while its command line is as it was */
	uint64_t age_at_title_ms;
	observation_list cpu_readings;
	unsigned cpu_gap_doublings;
	uint64_t records_at_snapshot, records_at_exec_check, next_exec_check_ms;
};

/* Starts watching source.pid. With `keeps_descriptors`, its death is reported through the wakeup, with the tracee. */
void tracee_watch(struct tracee *tracee, struct wakeup *wakeup, struct resident_budget *budget, bool keeps_descriptors);

/* Counts an attached process as dead once it has called exec, by whatever means. Drain it afterwards. */
void tracee_notice_exec(struct tracee *tracee);

/* Tells its threads to look at the header and the clock again. */
void tracee_set_state(struct tracee *tracee, enum recording_state state);

/* Samples the RSS, and takes a snapshot if one is due. `is_last` if the process is about to go. Drain it first. */
void tracee_sample(struct tracee *tracee, bool is_last);

/* Enters its end in the recording. ENDED_UNKNOWN has it find out how the dead process ended. */
void tracee_end(struct tracee *tracee, enum ending ending);

/* The file ends while the process runs on. What is known of it goes into that file, and is then gathered anew. */
void tracee_end_file(struct tracee *tracee);

/* Lets the process go, if it lives, and frees the tracee. */
void tracee_close(struct tracee *tracee, struct wakeup *wakeup);

/* The processes that are being recorded: admitting them, draining them in rounds, and seeing them off. */
#pragma once
#include "recorder/listener.h"
#include "recorder/tracee.h"

struct roster {
	struct recording *recording;
	struct doorbell *bell;
	struct welcome welcome; /* what all welcomes have in common */
	enum recording_state state;
	uint64_t started_ns;
	size_t max_with_descriptors;

	VEC(struct tracee *) tracees;
	VEC(struct source *) sources; /* beside `tracees` */
	struct resident_budget budget;
	uint64_t announced_tick, next_sample_ms;
	uint32_t newcomers; /* that were not an exec of a traced process */
};

/* Reads the clock into the recording. */
void roster_read_clock(struct roster *roster);

/* Sends the welcome. The caller keeps the socket. */
bool roster_admit(struct roster *roster, int socket, pid_t pid, const char *command, struct xt_error *err);

/* Deals with a hello of any kind, and closes its socket. */
void roster_receive(struct roster *roster, const struct visitor *visitor);

struct tracee *roster_find(const struct roster *roster, pid_t pid);

/* Takes in what the processes have published, and ends those that have died. They wait until roster_release(). */
void roster_drain(struct roster *roster, bool expects_newcomer);
void roster_release(struct roster *roster);

void roster_set_state(struct roster *roster, enum recording_state state);

/* Whether every process has said that it is exiting. */
bool roster_is_exiting(const struct roster *roster);

/* Ends them all; those that live run on untraced. Each waits in its exit hook, if it is there, until roster_close(). */
void roster_end_all(struct roster *roster);
void roster_close(struct roster *roster);

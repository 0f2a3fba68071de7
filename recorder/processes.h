/* Questions about any process, answered in ways that every supported kernel has. */
#pragma once
#include "common/base/procfs.h"

/* Whether it is gone, or a zombie with no thread left. False if that cannot be told. */
bool process_has_died(pid_t pid);

/* How a zombie ended, if the kernel shows that to us. */
bool process_zombie_status(pid_t pid, int *wait_status);

/* The calling thread's children that have not been waited for. The caller frees the list. */
pid_list processes_children(void);

bool processes_group_has_stopped_member(pid_t group);

/* Whether it still runs the program that joined the recording. True also if that cannot be told. */
bool process_maps_rings(pid_t pid);

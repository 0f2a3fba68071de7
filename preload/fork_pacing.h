/*
 * A forked child waits for the recorder when it joins and when it exits. A parent that forked faster than the recorder
 * serves them would pile up children that without xtrack would long have ended.
 */
#pragma once
#include "preload/shim.h"

/* Call before a fork. In a burst of forks, waits for one of the recorder's rounds. */
void fork_pacing_wait(struct caller caller);

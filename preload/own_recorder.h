/* Starts a recorder for a program that was preloaded by hand, with XTRACK_OUTPUT set. */
#pragma once

/* Returns a socket connected to the new recorder, or -1 if none is asked for or it cannot be started. */
int own_recorder_start(char **environment);

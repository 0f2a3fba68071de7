/*
 * Takes the descriptors that the symbolizer sends. A thread does so at once, however long a lookup takes, and turns
 * them into pins, so that any number of modules fits a low RLIMIT_NOFILE. It ends the process when the socket closes.
 */
#pragma once
#include "symbols/pin.h"

bool file_receiver_start(int socket);

/* Replaces *pin by the module's file, if one has come since the last call. */
void file_receiver_take_file(uint32_t module, struct pin *pin);

/* A new descriptor for the root folder of the module's process. It is -1 if that is our own, or was received too long
 * ago. */
int file_receiver_open_root(uint32_t module);

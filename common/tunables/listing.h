/* The output of `xtrack --list-tunables`. */
#pragma once
#include <stdio.h>

#include "common/base/error.h"

/* Prints each tunable of this glibc with its value in the present environment, its range and its meaning. */
bool tunables_print_listing(FILE *out, struct xt_error *err);

/*
 * GCC gives no linkage name to a function that is static, local or in an anonymous namespace. heaptrack then has a
 * short name for it: without parameters, with some of its scopes or none, and at times with nothing but a scope.
 */
#pragma once
#include "analyzer/read/profile.h"

/*
 * If just one of the two is from heaptrack, gives its functions the names that they have in the other, so that a
 * diff matches them. A short name that fits none, or several, stays.
 */
void short_names_complete(struct profile *one, struct profile *other);

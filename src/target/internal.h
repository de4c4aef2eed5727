/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_TARGET_INTERNAL_H
#define KTALLY_TARGET_INTERNAL_H

#include "target.h"

/* ---- subreaper.c ---- */

/*
 * Makes this process the subreaper, and returns in its one child. The subreaper sends on `status_fd` that
 * child's pid (or a negative errno), then its ending, and leaves when the whole family has. If the
 * other end of `status_fd` shuts first, it ends them.
 */
void subreaper_fork(int status_fd, int commands_own /* a descriptor for the subreaper to close */);

struct ending {
	int status; /* as a shell would report it */
	int leaves_descendants;
};

/* ---- passwd.c ---- */

struct passwd;

MUST_CHECK struct error *passwd_find(const char *name_or_uid, const struct passwd **user);
bool passwd_become(const struct passwd *user); /* sets errno if it fails */

#endif

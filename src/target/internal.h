/* SPDX-License-Identifier: MIT */
#ifndef KTALLY_TARGET_INTERNAL_H
#define KTALLY_TARGET_INTERNAL_H

#include "target.h"

/* ---- subreaper.c ---- */

/*
 * Makes this process the subreaper, and returns in its one child. On `status_fd` the subreaper sends
 * that child's pid (or a negative errno), and later an exit_report. It exits when its last
 * descendant has. If the other end of `status_fd` shuts first, it kills its descendants.
 */
void subreaper_fork(int status_fd, int fd_to_close /* in the subreaper alone */);

struct exit_report {
	int status; /* as a shell would report it */
	int leaves_descendants;
};

/* ---- passwd.c ---- */

struct passwd;

MUST_CHECK struct error *passwd_find(const char *name_or_uid, const struct passwd **user);
bool passwd_become(const struct passwd *user); /* sets errno if it fails */

#endif

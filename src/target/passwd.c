// SPDX-License-Identifier: MIT
/* Who --user names. NSS loads libraries, so the static build reads /etc itself. */
#include "internal.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef KTALLY_STATIC

#define NO_USER_REMEDY                                                                      \
	"The static build knows only the users in /etc/passwd. For others, run: ktally -- " \
	"runuser -u NAME -- COMMAND"

/* By name, or if that is NULL, by uid. */
static const struct passwd *look_up(const char *name, uid_t uid)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
	const struct passwd *user;

	while (file && (user = fgetpwent(file))) {
		if (name ? !strcmp(user->pw_name, name) : user->pw_uid == uid)
			return user;
	}
	return NULL;
}

static bool join_groups(const struct passwd *user)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
	const struct group *group;
	VEC(gid_t) ids = {};
	bool has_joined;

	vec_push(&ids, user->pw_gid);
	while (file && (group = fgetgrent(file))) {
		if (group->gr_gid != user->pw_gid &&
		    text_is_one_of(user->pw_name, (const char *const *)group->gr_mem))
			vec_push(&ids, group->gr_gid);
	}
	has_joined = !setgroups(ids.len, ids.at);
	vec_release(&ids);
	return has_joined;
}

#else

#define NO_USER_REMEDY "Give a name or a uid that `getent passwd` lists."

static const struct passwd *look_up(const char *name, uid_t uid)
{
	return name ? getpwnam(name) : getpwuid(uid);
}

static bool join_groups(const struct passwd *user)
{
	return !initgroups(user->pw_name, user->pw_gid);
}

#endif

struct error *passwd_find(const char *name, const struct passwd **user)
{
	uint64_t uid;

	*user = look_up(name, 0);
	if (!*user && !error_discard(parse_number(name, 0, UINT32_MAX, &uid)))
		*user = look_up(NULL, uid);
	if (!*user)
		return error_remedy(error_new("there is no user '%s'", name), NO_USER_REMEDY);
	return NULL;
}

bool passwd_become(const struct passwd *user)
{
	return join_groups(user) && !setgid(user->pw_gid) && !setuid(user->pw_uid) &&
	       !setenv("HOME", user->pw_dir, 1) && !setenv("USER", user->pw_name, 1) &&
	       !setenv("LOGNAME", user->pw_name, 1);
}

// SPDX-License-Identifier: MIT
/* Memory, descriptors and file sizes run out in any call, so the cure goes by the limit. */
#include "base.h"

#include <errno.h>
#include <sys/resource.h>

static bool is_limited(int resource)
{
	struct rlimit limit;

	return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

static const char *memory_remedy(void)
{
	if (is_limited(RLIMIT_AS))
		return is_limited(RLIMIT_DATA) ? "Raise `ulimit -v` and `ulimit -d`." :
						 "Raise `ulimit -v`.";
	return is_limited(RLIMIT_DATA) ? "Raise `ulimit -d`." :
					 "Free some memory, or raise the limit of ktally's cgroup.";
}

const char *shortage_remedy(int number)
{
	switch (number) {
	case ENOMEM:
		return memory_remedy();
	case EMFILE:
		return "Raise `ulimit -n`.";
	case ENFILE:
		return "Raise sysctl fs.file-max.";
	case EFBIG:
		return is_limited(RLIMIT_FSIZE) ? "Raise `ulimit -f`." :
						  "Use a filesystem that takes larger files.";
	default:
		return NULL;
	}
}

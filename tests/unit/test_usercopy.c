// SPDX-License-Identifier: MIT
/* Which kernels an interrupt must not read user memory in, by what their uname says. */
#include "../../src/collect/internal.h"
#include "support.h"

#include <sys/utsname.h>

TEST(the_kernels_that_can_deadlock_are_known_by_release_or_debians_version)
{
	static const struct {
		const char *release, *version, *machine;
		bool can_deadlock;
	} kernels[] = {
		{ "5.10.0-32-amd64", "#1 SMP Debian 5.10.223-1 (2024-08-10)", "x86_64", false },
		{ "5.18.19", "#1 SMP", "x86_64", false },
		{ "5.19.0-50-generic", "#50-Ubuntu SMP", "x86_64", true },
		{ "6.0-rc1", "#1 SMP", "x86_64", true },
		{ "6.1.35", "#1 SMP", "x86_64", true },
		{ "6.1.35", "#1 SMP", "aarch64", true },
		{ "6.1.36", "#1 SMP", "x86_64", false },
		{ "6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", "x86_64", true },
		{ "6.1.0-10-amd64", "#1 SMP Debian 6.1.37-1 (2023-07-03)", "x86_64", false },
		{ "6.1.0-0.deb11.7-amd64", "#1 SMP Debian 6.1.20-2~bpo11+1", "x86_64", true },
		{ "6.1.20-own", "#1 SMP built on Debian 12.4", "x86_64", true },
		{ "6.2.16-3-pve", "#1 SMP PVE 6.2.16-3", "x86_64", true },
		{ "6.3.9-200.fc38.x86_64", "#1 SMP", "x86_64", true },
		{ "6.3.10", "#1 SMP", "x86_64", false },
		{ "6.4.0", "#1 SMP", "x86_64", false },
		{ "6.18.2", "#1 SMP", "x86_64", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct utsname system = {};

		snprintf(system.release, sizeof(system.release), "%s", kernels[i].release);
		snprintf(system.version, sizeof(system.version), "%s", kernels[i].version);
		snprintf(system.machine, sizeof(system.machine), "%s", kernels[i].machine);
		if (usercopy_can_deadlock(&system) != kernels[i].can_deadlock)
			fail_msg("%s is misjudged", system.release);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			the_kernels_that_can_deadlock_are_known_by_release_or_debians_version),
	};

	return cmocka_run_group_tests_name("usercopy", tests, NULL, NULL);
}

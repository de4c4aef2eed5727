"""Under lockdown=confidentiality, BPF may not read kernel memory."""


def test_what_needs_no_kernel_memory_works_and_the_rest_names_the_cause(boot):
    guest = boot()
    # Not at boot: the guest's own modules for 9p come first.
    guest.run("""
        mount -t securityfs none /sys/kernel/security
        echo confidentiality >/sys/kernel/security/lockdown
        umount /sys/kernel/security
    """).ok()

    for target in ("-a -- kernel_spin 300", "--comm kernel_spin -a -- kernel_spin 300"):
        report = guest.profile(f"-e cpu-clock -F 199 --by execname,mod,stack {target}")
        assert report.counts("execname", "mod")["kernel_spin", "vmlinux"] > 10

    alone = guest.run("""
        kernel_spin 600000 & at_exit "kill $!"
        ktally -f json -e cpu-clock -F 199 --by pid -d 300ms --no-children -p $!
    """).report()
    assert len(alone.rows) == 1

    for arguments in ("-- touch ran", "--by syscall -d 1", "syscalls -d 1", "-e off-cpu -d 1",
                      "--by ppid -d 1", "why -d 1", "--by file -d 1",
                      "-n 'profile-97 /progenyof(1)/ { @ = count(); }' -d 1"):
        result = guest.run(f"ktally {arguments}")
        assert result.status == 1 and "lockdown=confidentiality" in result.stderr, arguments
    assert not (guest.scratch / "ran").exists()

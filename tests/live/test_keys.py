"""The values of the keys of --by. test_regrouping.py has each key alone."""
import os

from harness.report import functions

KEYS = "stack func caller addr mod execname pid tid uid cpu cgroup".split()


def test_all_keys_together_describe_the_same_sample(machine):
    report = machine.profile(f"""-e page-faults --by {",".join(KEYS)} -- sh -c '
        echo $$ >pid; faults --name user 200
        exec setpriv --ruid 1234 faults --name kernel --kernel --threads 2 --pin 300'""")

    rows = [row for row in report.rows if row["key"]["execname"] == "kernel"]
    pid = int(machine.read("pid"))
    assert [row["count"] for row in rows] == [300, 300]
    assert len({row["key"]["tid"] for row in rows} - {pid}) == 2
    for key in (row["key"] for row in rows):
        leaf, caller = key["stack"][:2]
        assert (key["pid"], key["uid"], key["mod"]) == (pid, 1234, "vmlinux")
        assert (key["addr"], key["func"]) == (leaf, leaf["function"])
        assert key["caller"] == caller["function"]
        assert "vfs_read" in functions(key["stack"])
        assert key["cgroup"].startswith("/")

    in_user_mode = report.counts("execname", "func", "caller", "mod", "uid")
    assert in_user_mode["user", "[user]", "[user]", "[user]", 0] == 200


def test_ppid_is_the_parent_of_the_process_in_every_thread(machine):
    report = machine.profile("""-e page-faults --by execname,ppid -- sh -c '
        echo $$ >outer; faults --name child --threads 2 100
        sh -c "echo \\$\\$ >inner; faults --name grandchild 300; :"'""")

    counts = report.counts("execname", "ppid")
    assert counts["child", int(machine.read("outer"))] == 200
    assert counts["grandchild", int(machine.read("inner"))] == 300


def test_a_parent_in_another_pid_namespace_is_outside(host):
    text = host.run("""unshare --pid --fork --mount-proc sh -c '
        ktally -e off-cpu -p 1 -d 20ms --by pid,ppid -f folded; :'""").ok().stdout

    assert text.startswith("1;[outside] ")


def test_cpu_is_where_the_work_ran(host):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    report = host.profile(f"""-e page-faults --by execname,cpu -- sh -c '
        taskset -c {first} faults --name first 100; taskset -c {last} faults --name last 200'""")

    counts = report.counts("execname", "cpu")
    assert (counts["first", first], counts["last", last]) == (100, 200)


def test_folded_keys_come_in_the_order_asked_for(host):
    counts = host.run("ktally -e page-faults --by uid,execname,mod -f folded -- faults 70").folded()

    assert counts["0;faulting;[user]"] == 70


def test_depth_keeps_the_frames_nearest_the_leaf(host):
    def stacks(options):
        report = host.profile(f"-e page-faults --by execname,stack {options} -- faults --kernel 9")
        return [(row["key"]["stack"], row["count"])
                for row in report.rows if row["key"]["execname"] == "faulting"]

    ((whole, count),) = stacks("")
    assert len(whole) > 3
    assert stacks("--depth 3") == [(whole[:3], count)]

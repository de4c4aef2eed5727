"""Which tasks are sampled. Each test has a twin workload beside its target, to be left out."""
from harness.report import parse_json

COUNT_FAULTS = "-e page-faults --by execname -f json"


def test_a_command_is_sampled_with_all_its_descendants_and_nothing_else(machine):
    children = 20 if machine.is_guest else 200
    result = machine.run(f"""
        faults --name noise 2000000000 &
        ktally {COUNT_FAULTS} -- sh -c '
            for child in $(seq {children}); do faults --name child 10; done
            faults --name forked --children 5 10
            faults --name daemon --daemon 77'
    """)

    counts = result.report().counts("execname")
    assert (counts["child"], counts["forked"], counts["daemon"]) == (10 * children, 50, 77)
    assert not {"noise", "ktally"} & set(counts)


def test_no_children_samples_the_command_and_its_threads_alone(host):
    counts = host.profile("""-e page-faults --by execname --no-children -- sh -c '
        faults --name child 100; exec faults --threads 2 100'""").counts("execname")

    assert (counts["faulting"], counts["child"]) == (200, 0)


def test_a_pid_covers_its_present_and_future_threads_and_its_future_children(machine):
    counts = machine.run(f"""
        start_stopped faults --stop-ready --name present --threads 2 100; present=$!
        start_stopped faults --stop-first --name future --threads 3 100; future=$!
        start_stopped faults --stop-first --name child --children 4 100; parent=$!
        start_stopped faults --stop-first --name twin 100; twin=$!
        start_ktally {COUNT_FAULTS} -p $present,$future -p $parent
        resume $twin
        resume $present $future $parent
        wait_ktally
    """).report().counts("execname")

    assert [counts[name] for name in ("present", "future", "child", "twin")] == [200, 300, 400, 0]


def test_no_children_leaves_out_the_children_of_a_pid(host):
    counts = host.run(f"""
        start_stopped faults --stop-first --name child --children 2 100; parent=$!
        start_stopped faults --stop-first --name thread --threads 2 100; threaded=$!
        start_ktally {COUNT_FAULTS} -p $parent,$threaded --no-children
        resume $parent $threaded
        wait_ktally
    """).report().counts("execname")

    assert (counts["thread"], counts["child"]) == (200, 0)


def test_a_tid_covers_that_thread_alone(machine):
    report = machine.run("""
        start_stopped faults --stop-ready --threads 3 500; target=$!
        ls /proc/$target/task | grep -vx $target | head -n 1 >tid
        start_ktally -e page-faults --by tid,execname -f json -t "$(cat tid)"
        resume $target
        wait_ktally
    """).report()

    tid = int(machine.read("tid"))
    assert report.counts("tid", "execname")[tid, "faulting"] == 500
    assert set(report.counts("tid")) == {tid}


def test_comm_matches_the_whole_name(machine):
    report = machine.run(f"""
        start_ktally {COUNT_FAULTS} --comm kt$$
        faults --name kt$$ 300
        faults --name kt$$x 50
        faults --name kt 50
        stop_ktally
    """).report()

    assert list(report.counts("execname").values()) == [300]


def test_cpus_limits_sampling_to_those_listed(guest):
    report = guest.profile("-e page-faults --by execname,cpu -C 1 -- faults --threads 2 --pin 400")

    assert report.counts("execname")["faulting"] == 400
    assert set(report.counts("cpu")) == {1}


def test_without_a_target_the_whole_system_is_sampled(host):
    counts = host.run("""
        start_ktally -e page-faults --by pid,execname -f json
        faults 300 & echo $! >pid; wait $!
        stop_ktally
    """).report().counts("pid", "execname")

    assert counts[int(host.read("pid")), "faulting"] == 300


def test_all_samples_the_whole_system_for_as_long_as_the_command_runs(host):
    counts = host.run("""
        mkfifo go done
        (read -r _ <go; faults --name outsider$$ 300; echo >done) &
        echo outsider$$ >name
        ktally -a -e page-faults --by execname -f json -- sh -c 'echo >go; read -r _ <done'
    """).report().counts("execname")

    assert counts[host.read("name").strip()[:15]] == 300


def test_a_cgroup_covers_its_own_tasks_and_those_of_the_cgroups_below(guest):
    guest.run("""
        root=/sys/fs/cgroup
        mkdir -p $root/outer/inner $root/outer2
        at_exit "rmdir $root/outer/inner $root/outer $root/outer2"
        faults_in() {
            sh -c "echo \\$\\$ >$root/$1/cgroup.procs; exec faults $2"
        }
        for path in $root/outer /outer/inner; do
            start_ktally -e page-faults --by cgroup,execname -f json --cgroup $path >>reports
            faults_in outer 100
            faults_in outer/inner 200
            faults_in outer2 400
            stop_ktally
        done
    """).ok()

    outer, inner = (report.counts("cgroup", "execname")
                    for report in parse_json(guest.read("reports")))
    assert (outer["/outer", "faulting"], outer["/outer/inner", "faulting"]) == (100, 200)
    assert {cgroup for cgroup, _ in outer} == {"/outer", "/outer/inner"}
    assert inner["/outer/inner", "faulting"] == 200
    assert {cgroup for cgroup, _ in inner} == {"/outer/inner"}


def test_in_a_pid_namespace_pids_are_the_ones_seen_there(machine):
    report = machine.run("""
        unshare --pid --fork ktally -e page-faults --by execname,pid,tid -f json -- \\
            sh -c 'echo $$ >pid; exec faults 300'
    """).report()

    pid = int(machine.read("pid"))
    assert report.counts("execname", "pid", "tid")["faulting", pid, pid] == 300


def test_in_a_pid_namespace_a_target_is_named_by_the_pid_seen_there(guest):
    report = guest.run("""
        unshare --pid --fork --mount-proc sh -ec '
            . "$PRELUDE"
            start_stopped faults --stop-ready 300; target=$!
            echo $target >pid
            start_ktally -e page-faults --by pid -f json -p $target
            resume $target
            wait_ktally'
    """).report()

    assert report.counts("pid") == {int(guest.read("pid")): 300}


def test_a_task_outside_the_pid_namespace_has_no_pid(host):
    counts = host.run("""
        mkfifo go done
        (read -r _ <go; faults --name outsider 300; echo >done) &
        unshare --pid --fork ktally -a -e page-faults --by execname,pid,tid -f json \\
            -- sh -c 'echo >go; read -r _ <done'
    """).report().counts("execname", "pid", "tid")

    assert counts["outsider", None, None] == 300


def test_a_task_in_a_nested_pid_namespace_has_the_pid_that_ktally_sees(host):
    # /proc is still the outer one, so it gives the outer pid.
    report = host.profile("""-e page-faults --by execname,pid -- unshare --pid --fork sh -c '
        read -r pid _ </proc/self/stat; echo $pid >pid; exec faults 300'""")

    assert report.counts("execname", "pid")["faulting", int(host.read("pid"))] == 300

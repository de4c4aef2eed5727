"""The Ansible playbook, against three hosts that are local connections with names of their own."""
import json

import pytest

from harness import paths

PLAYBOOK = paths.TESTS.parent / "examples/ansible/capture.yml"
NO_CAPABILITIES = "setpriv --bounding-set=-all --inh-caps=-all"


def add_host(folder, name, faults, prefix="", work="sleep 1"):
    """Ansible does everything on a host through its Python, so that is where the name changes.

    The hosts share their CPUs with Ansible, so one whose work needs a CPU is truly starved.
    """
    python = folder / f"python-{name}"
    python.write_text(f"""#!/bin/sh
        [ "$(uname -n)" != {name} ] || exec /usr/bin/python3 "$@"
        exec unshare --uts sh -c 'echo {name} >/proc/sys/kernel/hostname &&
            exec {prefix} /usr/bin/python3 "$@"' - "$@"
    """)
    python.chmod(0o755)
    return {"ansible_connection": "local", "ansible_become": False,
            "ansible_python_interpreter": str(python),
            "ktally_arguments": f"-e page-faults -- faults {faults}",
            "ktally_why_arguments": f"-F 997 -- {work}"}


@pytest.mark.skipif(not paths.STATIC.exists(), reason="needs `make static`")
def test_the_playbook_merges_the_hosts_that_answer_and_cleans_up_on_all(host):
    hosts = {"broken": add_host(host.scratch, "broken", 500, NO_CAPABILITIES),
             "web1": add_host(host.scratch, "web1", 300),
             "web2": add_host(host.scratch, "web2", 700,
                              work="dd if=/dev/zero of=/dev/null bs=1 count=1M")}
    (host.scratch / "inventory.json").write_text(json.dumps({"all": {"hosts": hosts}}))

    play = host.run(f"""
        mkdir -p remote results/hosts
        ktally -q -e page-faults --by execname,stack -o results/hosts/broken.ktally -- faults 9
        export LC_ALL=C.UTF-8 HOME=$TMPDIR ANSIBLE_REMOTE_TEMP=$TMPDIR ANSIBLE_PIPELINING=1
        ansible-playbook -i inventory.json {PLAYBOOK} -e ktally_results=results \\
            -e ktally_binary={paths.STATIC} -e ktally_local_binary={paths.STATIC} \\
            -e ktally_remote_folder=$PWD/remote -e ktally_seconds=60
    """, timeout=300)

    assert play.status == 2 and "CAP_BPF" in play.stdout
    assert not list((host.scratch / "remote").iterdir())
    merged, *parts = (host.run(f"ktally report -f json --by host,execname results/{name}.ktally")
                      .report() for name in ("fleet", "hosts/web1", "hosts/web2"))
    counts = merged.counts("host", "execname")
    assert counts == parts[0].counts("host", "execname") + parts[1].counts("host", "execname")
    assert (counts["web1", "faulting"], counts["web2", "faulting"]) == (300, 700)
    assert merged["samples"] == parts[0]["samples"] + parts[1]["samples"]
    assert "web2" in host.read("results/fleet.txt")
    assert "1 of 2 differs from the rest: web2" in play.stdout
    assert "tiny-io" in host.read("results/why.md")

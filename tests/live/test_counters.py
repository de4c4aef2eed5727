"""Hardware counters, on the emulated PMUs that raise overflow interrupts."""
import json
import struct
import subprocess

import pytest

from harness.image import CROSS_QEMU
from harness.report import functions

TLB_EVENTS = {"load": "dTLB-load-misses", "store": "dTLB-store-misses", "fetch": "iTLB-load-misses"}


@pytest.mark.only("riscv64")
@pytest.mark.parametrize("mode", TLB_EVENTS)
def test_tlb_misses_go_to_the_program_that_strides_over_pages(guest, mode):
    report = guest.profile(f"-e {TLB_EVENTS[mode]}:u --period 1000 --by execname "
                           f"-- sh -c 'tlb_work {mode} 500; tlb_work spin 500'")

    counts = report.counts("execname")
    assert counts[mode] >= 10 * max(counts["spin"], 1)


@pytest.mark.only("riscv64")
def test_the_misses_of_a_kernel_copy_land_under_its_system_call(guest):
    report = guest.profile("-e dTLB-load-misses:k --period 1000 --comm copy --by stack "
                           "-a -- tlb_work copy 1000")

    assert report["samples"] >= 20
    assert report.share(lambda key: "__riscv_sys_pwrite64" in functions(key["stack"])) > 0.8


@pytest.mark.only("riscv64")
def test_samples_times_period_is_what_the_counter_counted(guest):
    report = guest.profile("-e dTLB-load-misses:u --period 1000 --by execname "
                           "-a -- tlb_work load 1000")

    assert report["samples"] * 1000 == pytest.approx(report["counter"], rel=0.02)


@pytest.mark.only("arm64")
def test_with_a_pmu_the_default_is_cycles_and_finds_the_hot_function(guest):
    result = guest.run("ktally -f json --by func -- kernel_spin 1500")

    report = result.report()
    assert report["event"] == "cycles" and "cpu-clock" not in result.stderr
    assert report.share(lambda key: key["func"] == "__arch_clear_user") > 0.5


@pytest.mark.only("riscv64")
def test_tlb_misses_adds_up_loads_stores_and_fetches(guest):
    result = guest.run("ktally -f json -e tlb-misses:u --period 500 --by execname -- "
                       "sh -c 'for mode in load store fetch spin; do tlb_work $mode 600; done'")

    counts = result.report().counts("execname")
    assert min(counts[mode] for mode in TLB_EVENTS) >= 10 * max(counts["spin"], 1)
    assert "leaves out" not in result.stderr


@pytest.mark.only("arm64")
@pytest.mark.parametrize("event", ["r11", "cpu_cycles", "armv8_pmuv3/event=0x11/"])
def test_cycles_can_be_named_by_code_alias_or_terms(guest, event):
    report = guest.profile(f"-e {event} --by func -- kernel_spin 300")

    assert report.rows[0]["key"]["func"] == "__arch_clear_user"


@pytest.mark.only("arm64")
def test_an_event_that_the_cpu_lacks_is_refused_with_some_that_work(guest):
    result = guest.run("ktally -e dTLB-load-misses -- true")

    assert (result.status, result.stdout) == (1, "")
    assert "this CPU has no counter for it" in result.stderr
    suggested = result.stderr.split("work here: ")[1].split(". ")[0].split(", ")
    guest.run(f"ktally -e {','.join(suggested)} -- true").ok()


@pytest.mark.only("arm64", "riscv64")
def test_list_shows_the_counters_that_the_pmu_has(guest):
    listing = json.loads(guest.run("ktally list -f json").ok().stdout)

    names = {event["name"] for event in listing["events"]}
    assert listing["no_hardware"] is None and "cycles" in names
    assert ("dTLB-load-misses" in names) == ("tlb-misses" in names) == (guest.name == "riscv64")


@pytest.mark.only("arm64")
def test_a_pmu_that_never_interrupts_is_not_the_default_and_gets_a_warning(boot, tmp_path):
    tree = tmp_path / "virt.dtb"
    subprocess.run([*CROSS_QEMU["arm64"], "-M", f"virt,dumpdtb={tree}", "-m", "512",
                    "-nodefaults", "-display", "none"], check=True)
    # The PMU raises private interrupt 7. Have the kernel wait for number 6.
    wired, unwired = (struct.pack(">III", 1, line, 0x104) for line in (7, 6))
    blob = bytearray(tree.read_bytes().replace(wired, unwired))
    assert blob.count(unwired) == 1
    # QEMU pads the dump to 1 MB and doubles it on loading, which is more than the kernel takes.
    struct.pack_into(">I", blob, 4, 1 << 16)
    tree.write_bytes(blob[:1 << 16])
    guest = boot(qemu_arguments=("-dtb", str(tree)))

    default = guest.run("ktally -f json -- kernel_spin 200")
    assert default.report()["event"] == "cpu-clock" and default.report()["samples"] > 0
    assert "never fires" in default.stderr
    named = guest.run("ktally -f json -e cycles -- kernel_spin 200")
    assert (named.report()["event"], named.report()["samples"]) == ("cycles", 0)
    assert "warning" in named.stderr and "never fired" in named.stderr

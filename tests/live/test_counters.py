"""Hardware counters, on the emulated PMUs that raise overflow interrupts."""
import pytest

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
                           "-a -- tlb_work copy 500")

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

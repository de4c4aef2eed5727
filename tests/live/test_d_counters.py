"""The cpc scripts that DTrace's users run, each written afresh, on emulated PMUs."""
import pytest

from harness.dtrace import rows

STRIDE_THEN_SPIN = """-c "sh -c 'tlb_work {} 400; tlb_work spin 400'" """


@pytest.mark.only("riscv64")
def test_instruction_misses_by_program(guest):
    """No emulated PMU counts IC_miss, so the instruction TLB stands in for the cache."""
    result = guest.run("ktally -qn 'cpc:::PAPI_tlb_im-user-10000 { @[execname] = count(); } "
                       f"END {{ trunc(@, 10); }}' {STRIDE_THEN_SPIN.format('fetch')}").ok()

    assert list(rows(result.stdout))[-1] == ("fetch",)


@pytest.mark.only("arm64")
def test_cycles_by_program(guest):
    result = guest.run("ktally -n 'cpc:::cycles-all-50000000 { @[execname] = count(); }' "
                       "-c 'user_spin 700'").ok()

    assert list(rows(result.stdout))[-1] == ("user_spin",)


@pytest.mark.only("riscv64")
def test_data_tlb_misses_single_out_the_page_strider(guest):
    result = guest.run("ktally -qn 'cpc:::PAPI_tlb_dm-user-1000 { @[execname] = count(); }' "
                       + STRIDE_THEN_SPIN.format("load")).ok()

    counts = rows(result.stdout)
    strider = counts.pop(("load",))
    assert strider >= 10 * max(counts.get(("spin",), 0), 1) and strider > sum(counts.values())

"""The keys `region` and `data`."""
import re
from collections import Counter

import pytest


@pytest.mark.only("host", "5.10", "6.12", "arm64", "riscv64")
def test_page_faults_are_in_their_regions_and_variables(machine):
    report = machine.run("""
        cd "$TMPDIR"; ktally -f json --by execname,region,data,file -- waits memory 200
    """).report()

    pages = Counter()
    for name, region, data, file in report.counts("execname", "region", "data", "file"):
        assert file == (region if region.startswith("/") else "[none]")
        pages[name, region.split("/")[-1]] += bool(re.fullmatch("0x[0-9a-f]+000", data))
    assert report.counts("execname", "data")["touching", "waits`table"] == 200
    for place in ("[heap]", "[stack]", "[anon]", "mapped"):
        # A page at either end of the heap and the stack may be in memory already.
        assert 197 <= pages["touching", place] <= 203, place
    assert pages["thread", "[stack]"] >= 197


@pytest.mark.only("nmi-6.12")
def test_tlb_misses_by_region_keep_the_precise_samples_that_missed(guest):
    result = guest.run("""
        ktally -f json -e tlb-misses -F 500 --by region,data --comm pointing -- waits pointing 300
    """)

    report = result.report()
    assert "tlb-misses uses IBS" in result.stderr
    assert report.share(lambda key: key["data"] == "waits`table") > 0.3
    assert report.share(lambda key: key["region"] == "[heap]") > 0.3
    assert report.share(lambda key: key["region"] == "[stack]") < 0.05


@pytest.mark.only("riscv64", "nmi-5.10")
def test_tlb_misses_without_addresses_are_refused_with_the_reason(guest):
    result = guest.run("ktally -e tlb-misses --by region -- true")

    assert result.status == 1
    assert "PEBS" in result.stderr and "-e page-faults gives addresses" in result.stderr


def test_an_event_without_addresses_says_so(host):
    result = host.run("ktally -f json -e cpu-clock --by region,data -- user_spin 50")

    assert list(result.report().counts("region", "data")) == [("[unknown]", "[unknown]")]
    assert "cpu-clock gives no data addresses" in result.stderr

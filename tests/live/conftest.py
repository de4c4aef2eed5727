"""Fixtures that give each test its machines.

A test that takes `machine` runs on the build machine and in every guest; one that takes `host` or
`guest` runs only there. @pytest.mark.only("6.12", ...) narrows either to the machines named.
To save time, the guests 7, nmi-*, arm64 and riscv64 run only the tests that name them so.
"""
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness")

from harness import image, module, pages, paths  # noqa: E402
from harness.browser import BROWSERS, Browser  # noqa: E402
from harness.guest import Guest, Settings  # noqa: E402
from harness.host import Host  # noqa: E402
from harness.machine import Machine  # noqa: E402

GUESTS = {series: image.x86_image for series in image.X86_SERIES}
GUESTS |= {name: image.nmi_image for name in image.NMI_SERIES}
GUESTS |= {architecture: image.cross_image for architecture in image.CROSS_QEMU}
MACHINES = ("host", *GUESTS)
ONLY_BY_NAME = ("7", *image.NMI_SERIES, *image.CROSS_QEMU)

collect_ignore = ["test_stress.py", "test_debug_package.py"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--machines", default=",".join(MACHINES),
                     help="where to run the tests (default: %(default)s)")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "only(*machines): run on these machines alone")
    selected = config.getoption("machines").split(",")
    if not set(selected) <= set(MACHINES):
        raise pytest.UsageError(f"--machines takes any of {','.join(MACHINES)}")
    if "host" in selected and os.geteuid() != 0:
        raise pytest.UsageError("sampling the build machine's kernel needs root: use sudo")
    if not (paths.KTALLY.exists() and paths.WORKLOADS.exists()):
        raise pytest.UsageError("build first: make all workloads")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    names = list(MACHINES)
    if "host" in metafunc.fixturenames:
        names = ["host"]
    elif {"guest", "boot", "modules"} & set(metafunc.fixturenames):
        names = list(GUESTS)
    marker = metafunc.definition.get_closest_marker("only")
    if marker:
        assert set(marker.args) <= set(names), f"this test can only run on {names}"
    names = list(marker.args) if marker else [name for name in names if name not in ONLY_BY_NAME]
    metafunc.parametrize("machine_name", names)


def pytest_collection_modifyitems(config: pytest.Config, items: list[Any]) -> None:
    """Keeps the selected machines' tests, a machine at a time."""
    selected = config.getoption("machines").split(",")

    def name(item: Any) -> str:
        return str(item.callspec.params["machine_name"])

    config.hook.pytest_deselected(items=[item for item in items if name(item) not in selected])
    items[:] = sorted((item for item in items if name(item) in selected),
                      key=lambda item: MACHINES.index(name(item)))


@pytest.fixture(scope="session")
def shared_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ktally-tests-") as name:
        yield Path(name)


@pytest.fixture(scope="session")
def running_machines() -> Iterator[dict[str, Machine]]:
    machines: dict[str, Machine] = {}
    yield machines
    for running in machines.values():
        running.close()


@pytest.fixture
def machine(machine_name: str, running_machines: dict[str, Machine],
            shared_folder: Path) -> Machine:
    """A guest is booted once for all its tests, so each must leave it as it was."""
    if machine_name not in running_machines:
        running_machines[machine_name] = (
            Host(shared_folder) if machine_name == "host" else
            Guest(machine_name, shared_folder, GUESTS[machine_name](machine_name), Settings()))
    running_machines[machine_name].new_scratch()
    return running_machines[machine_name]


@pytest.fixture
def host(machine: Machine) -> Machine:
    return machine


@pytest.fixture
def guest(machine: Machine) -> Machine:
    return machine


@pytest.fixture
def boot(machine_name: str, shared_folder: Path) -> Iterator[Callable[..., Guest]]:
    """boot(memory_mb=128, smp="4,maxcpus=8", kernel_arguments="...") makes a guest for one test."""
    guests: list[Guest] = []

    def boot_guest(**settings: Any) -> Guest:
        guests.append(Guest(machine_name, shared_folder, GUESTS[machine_name](machine_name),
                            Settings(**settings)))
        return guests[-1]

    yield boot_guest
    for booted in guests:
        booted.close()


@pytest.fixture
def modules(machine: Machine) -> Path:
    """Puts the modules of tests/module/build in the scratch folder; returns their build folder."""
    folder = module.build(image.NMI_SERIES.get(machine.name, machine.name))
    for file in folder.glob("*.ko"):
        shutil.copy(file, machine.scratch)
    return folder


@pytest.fixture(scope="module")
def running_browsers() -> Iterator[dict[str, Browser]]:
    browsers: dict[str, Browser] = {}
    yield browsers
    for running in browsers.values():
        running.close()


@pytest.fixture(params=BROWSERS)
def page(request: Any, running_browsers: dict[str, Browser],
         machine: Machine) -> Iterator[Callable[..., Browser]]:
    """page(script, view) opens the p.html that the script wrote. It must log and load nothing.

    The script finds pages.STACKS in the file stacks, and pages.RUN in run.
    """
    if request.param == "firefox" and not any(map(shutil.which, ("geckodriver", "micromamba"))):
        pytest.skip("Firefox's driver comes from conda-forge, which needs micromamba")
    if request.param not in running_browsers:
        running_browsers[request.param] = BROWSERS[request.param]()
    browser = running_browsers[request.param]

    def run_and_open(script: str, view: str = "") -> Browser:
        machine.run(script).ok()
        browser.open(machine.scratch / "p.html", view)
        return browser

    (machine.scratch / "stacks").write_text(pages.STACKS)
    (machine.scratch / "run").write_bytes(pages.RUN)
    browser.prefer("light")
    browser.resize()
    browser.complaints()
    yield run_and_open
    assert browser.complaints() == []

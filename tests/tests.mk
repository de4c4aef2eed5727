# Everything but the product itself: make demo, test, check, lint, format, bench.
#
#   make test MACHINES="host 6.1"      only these machines
#   make live PYTEST_ARGS="-k signal"  only these live tests, and no unit tests

PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
# A guest that is starved of CPU time misses its timers. But guests often wait, hence the one more.
GUEST_JOBS ?= $(shell echo $$(($(JOBS) + 1)))
# The guests' kernels come through apt, and they run the build machine's own binaries.
CAN_RUN_GUESTS = $(and $(wildcard /etc/debian_version),$(filter x86_64,$(shell uname -m)))
MACHINES ?= host $(if $(CAN_RUN_GUESTS),nmi-5.10 nmi-6.12 5.10 6.1 6.12 7 arm64 riscv64)
GUESTS = $(filter-out host,$(MACHINES))
CROSS_GUESTS = $(filter arm64 riscv64,$(MACHINES))

SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
PYTEST = KTALLY_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest -q $(PYTEST_ARGS)

.PHONY: demo test check live workloads bench lint format

DEMO = $(BUILD)/ktally --top 5 -d 3 -- dd if=/dev/zero of=/dev/null bs=256k count=200k status=none

demo:
	@scripts/install-deps build
	@[ -e $(BUILD)/ktally ] || echo "Building $(BUILD)/ktally. V=1 shows the commands."
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@echo "$(DEMO)" && $(DEMO)

# Tests

test:
	@scripts/install-deps build test $(if $(CROSS_GUESTS),cross)
	@$(MAKE) $(SUBMAKE_FLAGS) all workloads unit
	@$(MAKE) --no-print-directory live
	@$(if $(GUESTS),,echo "The guests were left out. They need Debian on x86_64.")

check:
	@$(MAKE) $(SUBMAKE_FLAGS) all workloads unit
	@$(MAKE) --no-print-directory live MACHINES=host

# The build machine goes first and alone: some of its tests compare CPU times.
live: all workloads manual $(and $(CAN_RUN_GUESTS),$(CAN_LINK_STATIC),static) $(CROSS_GUESTS:%=cross-%)
	@status=0; \
	$(if $(filter host,$(MACHINES)),$(MAKE) --no-print-directory live-host || status=1;) \
	$(if $(GUESTS),$(MAKE) --no-print-directory -k -j$(GUEST_JOBS) -Otarget \
		$(GUESTS:%=live-%) || status=1;) \
	exit $$status

cross-%:
	@$(MAKE) $(SUBMAKE_FLAGS) cross ARCH=$* CROSS_GOALS=workloads

# Status 5 means that PYTEST_ARGS selected nothing on this machine.
live-%:
	@echo "Live tests on $*"
	@$(PYTEST) tests/live --machines $* $(if $(PYTEST_ARGS),|| [ $$? = 5 ])

WORKLOADS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))
WORKLOADS += $(BUILD)/workloads/unwinding_by_frames
workloads: $(WORKLOADS) $(patsubst tests/%.c,$(BUILD)/%.so,$(wildcard tests/preload/*.c))

$(BUILD)/preload/%.so: tests/preload/%.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(filter-out -pie,$(LDFLAGS)) -fPIC -shared -o $@ $<

$(BUILD)/workloads/%: tests/workloads/%.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $<

$(BUILD)/workloads/call_chain $(BUILD)/workloads/call_paths: override CFLAGS += \
	-g -fno-omit-frame-pointer -fno-optimize-sibling-calls

$(BUILD)/workloads/unwinding: override CFLAGS += -fomit-frame-pointer -fasynchronous-unwind-tables \
	-fno-optimize-sibling-calls

$(BUILD)/workloads/unwinding_by_frames: tests/workloads/unwinding.c tests/workloads/workload.h
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -pthread -g0 -fno-omit-frame-pointer \
		-fno-asynchronous-unwind-tables -fno-unwind-tables -fno-optimize-sibling-calls -o $@ $<

# Not part of `make test`: it downloads Debian's debug package for the 6.12 guest, which is 1 GB.
.PHONY: debug-package
debug-package: all workloads
	$(PYTEST) tests/live/test_debug_package.py --machines 6.12

# Hard use, and every fault in turn. About half an hour; its figures are in the output.
.PHONY: stress
stress: all workloads
	KTALLY_STRESS=1 $(PYTEST) -rP --machines host,5.10,6.1,6.12 \
		tests/live/test_stress.py tests/live/test_faults.py

# The unit tests, and the build machine's live tests under ASan and UBSan, with their line coverage.
# Left out are the tests of other builds and packages, those that preload a library, and those
# that would measure the sanitizers' own memory and system calls.
UNCOVERED = test_install or test_manual or test_static or test_fleet or each_call_that_can_fail \
	or memory_does_not_grow or the_units_filter or could_deadlock or test_one_second_of_a_day or test_a_day_ \
	or slow_to_leave or test_limits
COVERED = $(abspath $(BUILD))/coverage
.PHONY: coverage
coverage: workloads
	@scripts/install-deps build test coverage
	@rm -f $(COVERED)/finding.* $(COVERED)/sanitized/*/*/*.gcda
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(COVERED) SANITIZE="$(SANITIZE) --coverage" \
		$(COVERED)/sanitized/ktally unit
	@ln -sf sanitized/ktally ../workloads $(COVERED)
	@status=0; export ASAN_OPTIONS=log_path=$(COVERED)/finding GCOV_ERROR_FILE=/dev/null; \
	UBSAN_OPTIONS=$$ASAN_OPTIONS KTALLY_BUILD=$(COVERED) $(PYTHON) -B -m pytest -q tests/live \
		--machines host -k "not ($(UNCOVERED))" || status=1; \
	$(PYTHON) -m gcovr --root . --filter src/ $(COVERED)/sanitized/src; \
	! grep -s . $(COVERED)/finding.* && exit $$status

# Not part of `make test` either: it installs every package again, in new Debian 12 and 13 roots.
.PHONY: fresh
fresh:
	@scripts/install-deps fresh
	tests/fresh/check bookworm "make demo" "make test MACHINES='$(MACHINES)'"
	tests/fresh/check trixie "make demo WERROR=1" "make -j$(JOBS) WERROR=1 manual workloads"

# Benchmarks

BENCH_PROGRAMS = $(addprefix $(BUILD)/bench/,floor maze getppid_loop firings tracefs_shim.so)

# make bench ONLY="answer lines" runs those alone. KTALLY_BASELINE=REVISION is for `captures`.
bench:
	@scripts/install-deps build test bench
	@$(MAKE) $(SUBMAKE_FLAGS) -s all workloads $(BENCH_PROGRAMS)
	KTALLY_BUILD=$(abspath $(BUILD)) $(PYTHON) -B tests/bench/compare.py $(ONLY)
	$(if $(ONLY),,$(PYTHON) -B tests/bench/page.py $(BUILD)/ktally)

$(BUILD)/bench/maze $(BUILD)/bench/getppid_loop $(BUILD)/bench/firings: $(BUILD)/%: tests/%.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -O0 -fno-omit-frame-pointer $(LDFLAGS) -o $@ $<

$(BUILD)/bench/tracefs_shim.so: tests/bench/tracefs_shim.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -fPIC -shared -o $@ $<

$(BUILD)/bench/floor.bpf.o: tests/bench/floor.bpf.c vmlinux.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

$(BUILD)/generated/floor.skel.h: $(BUILD)/bench/floor.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name floor_bpf >$@

$(BUILD)/bench/floor: tests/bench/floor.c $(BUILD)/generated/floor.skel.h
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(LIBBPF_LIBS)

# Linters

C_FILES = $(shell find bpf include manual src tests -name '*.[ch]') vmlinux.h
# The test module needs a kernel's headers, and is compiled with that kernel's own warnings.
TIDY_FILES = $(filter-out tests/module/%,$(filter %.c,$(C_FILES)))
SHELL_FILES = $(shell grep -rlIE '^.(!/bin/(ba)?sh| shellcheck shell=)' .ci scripts tests)
TYPED_PYTHON = $(shell find tests -name '*.py' ! -name 'test_*')

.PHONY: lint-page lint-format lint-tidy lint-shell lint-python lint-warnings

lint:
	@scripts/install-deps build test lint
	@$(MAKE) $(SUBMAKE_FLAGS) -k -Otarget lint-page \
		lint-format lint-shell lint-python lint-warnings lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

# A Node.js from elsewhere does not look where Debian keeps eslint's modules.
lint-page:
	NODE_PATH=/usr/share/nodejs eslint --format unix src/report/page

lint-shell:
	shellcheck -x $(SHELL_FILES)

lint-python:
	$(PYTHON) -m flake8 tests
	$(PYTHON) -m mypy $(TYPED_PYTHON)

lint-warnings:
	@$(MAKE) -s WERROR=1 BUILD=$(BUILD)/werror all manual workloads $(BUILD)/werror/bench/floor \
		$(patsubst %.c,$(BUILD)/werror/%.checked,$(wildcard tests/unit/*.c tests/fuzz/*.c))

$(BUILD)/%.checked: %.c $(GENERATED)
	$(CC) $(CPPFLAGS) $(CFLAGS) -fsyntax-only $<

lint-tidy: $(TIDY_FILES:%=tidy/%)

# The analyzer assumes that no system header's function frees memory. libbpf's do.
TIDY_FLAGS = --no-system-header-prefix=bpf/libbpf.h
# A quarter of its usual budget of paths for each function, which takes a quarter of the time.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=56000

# clang-tidy counts the warnings that it suppressed, on stderr, so that is shown only on failure.
tidy/%: % $(GENERATED) $(BUILD)/generated/page.h $(BUILD)/generated/floor.skel.h
	@output=$$(clang-tidy --quiet $< -- $(TIDY_FLAGS) \
		$(if $(filter %.bpf.c,$<),$(BPF_CFLAGS),$(CPPFLAGS) $(CFLAGS)) 2>&1) || \
		{ echo "$$output"; exit 1; }

format:
	clang-format -i $(C_FILES)

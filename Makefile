# `make` builds build/ktally and nothing else. For more, see packaging.mk and tests/tests.mk.
BUILD ?= build
CLANG ?= clang
PKG_CONFIG ?= pkg-config
PROTOC_C ?= protoc-c
BPFTOOL ?= $(firstword $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool) bpftool)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-unused-parameter $(if $(WERROR),-Werror)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection
override CFLAGS += -std=gnu11 $(WARNINGS) $(HARDENING)
override CPPFLAGS += -D_GNU_SOURCE -Iinclude -isystem $(BUILD)/generated
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
override LDFLAGS += -pie -Wl,-z,relro,-z,now -Wl,--as-needed
LDLIBS += -ldw -lelf -llzma -lzstd -lz
LDLIBS += -lncursesw -ltinfo
LDLIBS += -lprotobuf-c -lm
LDLIBS += -liberty

# pkg-config names folders only for a libbpf that is not the system's. That one is linked in if it
# has an archive, so that the program can be installed or packed without it.
ask_libbpf = $(shell unset PKG_CONFIG_ALLOW_SYSTEM_CFLAGS PKG_CONFIG_ALLOW_SYSTEM_LIBS; \
	PKG_CONFIG_PATH='$(PKG_CONFIG_PATH)' $(PKG_CONFIG) $1 libbpf 2>/dev/null)
LIBBPF_FLAGS := $(call ask_libbpf,--cflags --libs)
LIBBPF_CFLAGS := $(patsubst -I%,-isystem %,$(filter -I%,$(LIBBPF_FLAGS)))
LIBBPF_FOLDER := $(patsubst -L%,%,$(firstword $(filter -L%,$(LIBBPF_FLAGS))))
LIBBPF_ARCHIVE := $(wildcard $(LIBBPF_FOLDER:%=%/libbpf.a))
LIBBPF_SHARED := $(foreach folder,$(LIBBPF_FOLDER),-L$(folder) -Wl,-rpath,$(folder)) -lbpf
LIBBPF_LIBS := $(if $(LIBBPF_ARCHIVE),$(LIBBPF_ARCHIVE) -lelf -lz,$(LIBBPF_SHARED))
override CPPFLAGS += $(LIBBPF_CFLAGS)
LDLIBS += $(LIBBPF_LIBS)

BPF_CFLAGS := -target bpf -mcpu=v2 -O2 -g -std=gnu11 -Wall -Wextra -Wno-unused-parameter \
	$(if $(WERROR),-Werror) -I. -Iinclude $(LIBBPF_CFLAGS)

SRCS := $(sort $(wildcard src/*/*.c))
PROTOS := $(sort $(wildcard src/*/*.proto))
PROTO_STEMS := $(patsubst %.proto,$(BUILD)/generated/%.pb-c,$(notdir $(PROTOS)))
OBJS := $(SRCS:%.c=$(BUILD)/%.o) $(PROTO_STEMS:=.o)
GENERATED := $(BUILD)/generated/ktally.skel.h $(BUILD)/generated/syscall_names.h $(PROTO_STEMS:=.h)

# V=1 shows each command.
ifneq ($(V),1)
.SILENT:
endif
.DELETE_ON_ERROR:
.PHONY: all clean cross unit FORCE
all: $(BUILD)/ktally

$(BUILD)/ktally: $(OBJS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/src/%.o: src/%.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(FORTIFY) $(CFLAGS) -MMD -MP -c -o $@ $<

# The tools are checked before anything is compiled; bpftool only while it has work to do. The file
# is rewritten when the build has moved to another libbpf.
$(BUILD)/libbpf-used: FORCE
	@version=$$(scripts/check-bpf-tools '$(call ask_libbpf,--modversion)' '$(CLANG)' \
		'$(if $(wildcard $(BUILD)/bpf/ktally.bpf.o),,$(BPFTOOL))' $(CC) $(CPPFLAGS) $(CFLAGS)) && \
	used="$$version $(LIBBPF_FLAGS)" && mkdir -p $(@D) && \
	{ echo "$$used" | cmp -s - $@ || echo "$$used" >$@; }

$(OBJS) $(GENERATED) $(BUILD)/generated/page.h: | $(BUILD)/libbpf-used

$(BUILD)/bpf/ktally.bpf.o: $(wildcard bpf/*) vmlinux.h $(BUILD)/libbpf-used \
		$(addprefix include/,cpython.h cpython_walk.h names.h ops.h unwind.h) $(wildcard include/wire*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@.full bpf/ktally.bpf.c
	$(BPFTOOL) gen object $@ $@.full # drops DWARF, keeps BTF

$(BUILD)/generated/ktally.skel.h: $(BUILD)/bpf/ktally.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name ktally_bpf >$@

$(BUILD)/generated/syscall_names.h: scripts/syscall-names
	@mkdir -p $(@D)
	scripts/syscall-names $(CC) >$@

vpath %.proto $(dir $(PROTOS))
$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(PROTO_STEMS:=.o): %.o: %.c
	$(CC) $(CPPFLAGS) $(FORTIFY) $(CFLAGS) -c -o $@ $<

# -MMD does not list generated headers, because they are system headers.
PROTO_USERS := $(shell grep -l 'pb-c\.h' $(SRCS) $(wildcard tests/unit/*.c))
$(PROTO_USERS:%.c=$(BUILD)/%.o) $(PROTO_USERS:%.c=$(BUILD)/sanitized/%.o): $(PROTO_STEMS:=.h)

PAGE := $(addprefix src/report/page/,page.html page.css \
	words.js looks.js recording.js stacks.js tree.js marks.js address.js scene.js \
	header.js graph.js timeline.js tables.js status.js actions.js controls.js keys.js main.js)

$(BUILD)/generated/page.h: scripts/embed-page $(PAGE)
	@mkdir -p $(@D)
	scripts/embed-page $(PAGE) >$@

$(BUILD)/src/report/html.o $(BUILD)/sanitized/src/report/html.o: $(BUILD)/generated/page.h
$(filter $(BUILD)/src/collect/% %/syscalls.o,$(OBJS)): $(GENERATED)

# Unit tests: one cmocka program per file, linked with a sanitized build of the source.
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
	-DARENA_BLOCK_SIZE=0
SANITIZED := $(SRCS:%.c=$(BUILD)/sanitized/%.o) $(PROTO_STEMS:=.o)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/test_*.c)))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/sanitized/%.o,\
	$(filter-out tests/unit/test_% %/libfuzzer.c,$(wildcard tests/unit/*.c tests/fuzz/*.c)))

$(BUILD)/sanitized/%.o: %.c | $(BUILD)/libbpf-used
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(filter $(BUILD)/sanitized/src/collect/% %/syscalls.o,$(SANITIZED)): $(GENERATED)
$(BUILD)/sanitized/tests/unit/test_call_depth.o: $(GENERATED)

$(BUILD)/sanitized/libktally.a: $(filter-out %/cli/main.o,$(SANITIZED)) $(UNIT_SUPPORT)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/sanitized/ktally: $(SANITIZED)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/sanitized/%.o $(BUILD)/sanitized/libktally.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka -lpfm

unit: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

# make cross ARCH=arm64|riscv64 leaves build/ARCH/ktally, and its libraries in build/ARCH/lib.
# They are all the sysroot's, whatever libbpf pkg-config knows of.
TRIPLE = $(ARCH:arm64=aarch64)-linux-gnu
# Debian 12's default, lld 14, cannot link riscv64.
CROSS_LD ?= $(firstword $(shell command -v ld.lld-19) ld.lld)

cross:
	$(if $(filter arm64 riscv64,$(ARCH)),,$(error use ARCH=arm64 or ARCH=riscv64))
	@scripts/install-deps build cross
	@root=$$(scripts/sysroot $(ARCH)) && \
	PKG_CONFIG_SYSROOT_DIR=$$root PKG_CONFIG_LIBDIR=$$root/usr/lib/$(TRIPLE)/pkgconfig \
	$(MAKE) --no-print-directory BUILD=$(BUILD)/$(ARCH) LDFLAGS=--ld-path=$(CROSS_LD) LIBBPF_FLAGS= \
		CC="$(CLANG) --target=$(TRIPLE) --sysroot=$$root -Qunused-arguments" \
		all $(CROSS_GOALS) && \
	scripts/copy-libraries $$root/usr/lib/$(TRIPLE) $(BUILD)/$(ARCH)/lib $(BUILD)/$(ARCH)/ktally \
		libpfm.so.4

clean:
	rm -rf $(BUILD)

-include $(OBJS:.o=.d) $(wildcard $(BUILD)/sanitized/*/*/*.d)
include packaging.mk
-include tests/tests.mk
-include tests/fuzz/fuzz.mk

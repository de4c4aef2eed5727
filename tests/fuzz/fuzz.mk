# make fuzz                                 every fuzzer, for five minutes each
# make fuzz ONLY="d capture" FUZZ_SECONDS=30
#
# An input that fails is left in build/fuzz/found. `build/fuzz/fuzz_NAME FILE` runs it again. Once
# it is fixed, move it to tests/fuzz/inputs/NAME, where `make test` replays it.

FUZZ_SECONDS ?= 300
FUZZERS := $(notdir $(wildcard tests/fuzz/inputs/*))
FUZZ := $(BUILD)/fuzz
FUZZ_SRCS := $(filter-out %/cli/main.c,$(SRCS)) $(wildcard tests/fuzz/*.c) tests/unit/support.c
FUZZ_OBJS := $(FUZZ_SRCS:%.c=$(FUZZ)/%.o) $(PROTO_STEMS:=.o)
FUZZ_CFLAGS = $(CFLAGS) $(SANITIZE) -gline-tables-only
FUZZ_TRACING = -fsanitize=fuzzer-no-link
# Their loops would take most of the time, and lead nowhere new.
$(addprefix $(FUZZ)/src/base/,suggest.o hashset.o memory.o): FUZZ_TRACING =

.PHONY: fuzz

fuzz:
	@scripts/install-deps build test fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) -k -Otarget $(addprefix fuzz-,$(or $(ONLY),$(FUZZERS)))

$(FUZZ)/%.o: %.c | $(GENERATED) $(BUILD)/generated/page.h
	@mkdir -p $(@D)
	$(CLANG) $(CPPFLAGS) $(FUZZ_CFLAGS) $(FUZZ_TRACING) -MMD -MP -c -o $@ $<

$(FUZZ)/fuzzer: $(FUZZ_OBJS)
	$(CLANG) $(FUZZ_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka
	@for name in $(FUZZERS); do ln -sf fuzzer $(FUZZ)/fuzz_$$name; done

fuzz-%: $(FUZZ)/fuzzer
	@mkdir -p $(FUZZ)/corpus/$* $(FUZZ)/found
	@$(FUZZ)/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=20 \
		-artifact_prefix=$(FUZZ)/found/$*- $(FUZZ)/corpus/$* tests/fuzz/inputs/$* \
		2>$(FUZZ)/$*.log || { tail -n 60 $(FUZZ)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(FUZZ)/$*.log)"

-include $(wildcard $(FUZZ)/*/*/*.d)

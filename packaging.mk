# Ways to ship ktally: make static, install, uninstall and deb.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/ktally
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
STRIP ?= strip

.PHONY: static manual install uninstall deb

# The static build compiles only the files that differ, and shares the other objects.
STATIC_SRCS := $(shell grep -lE 'KTALLY_STATIC|LIBRARY_IMPORT' $(SRCS))
STATIC_OBJS := $(STATIC_SRCS:%.c=$(BUILD)/static/%.o)
# The linker warns of any call that would need NSS. libdwfl calls dlopen(), where ktally never goes.
STATIC_LDFLAGS := -static-pie -Wl,--gc-sections,--fatal-warnings,--wrap=dlopen

# The archives of elfutils 0.192, which Debian 13 has, lack functions that they call.
CAN_LINK_STATIC = $(filter-out 0.192,$(shell $(PKG_CONFIG) --modversion libelf 2>/dev/null))

static: $(BUILD)/static/ktally

$(BUILD)/static/ktally: $(BUILD)/static/ktally.debug
	$(STRIP) -o $@ $<

$(BUILD)/static/ktally.debug: $(STATIC_OBJS) $(filter-out $(STATIC_SRCS:%.c=$(BUILD)/%.o),$(OBJS))
	$(CC) $(CFLAGS) $(filter-out -pie,$(LDFLAGS)) $(STATIC_LDFLAGS) -o $@ $^ \
		-Wl,--start-group $(LDLIBS) -lcapstone -lpfm -lbz2 -Wl,--end-group \
		$(if $(CAN_LINK_STATIC),,|| { echo "elfutils 0.192 cannot be linked statically." \
		"Build on Debian 12: that file runs here too." >&2; exit 1; })

$(STATIC_OBJS): $(BUILD)/static/%.o: %.c $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -DKTALLY_STATIC $(FORTIFY) $(CFLAGS) -MMD -MP -c -o $@ $<

# The man page and the completions are templates, filled in from the program's own tables.
MANUAL := $(addprefix $(BUILD)/manual/,ktally.1 ktally.bash ktally.zsh)
FILL_OBJS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard manual/*.c))

manual: $(MANUAL)

$(MANUAL): $(BUILD)/manual/%: manual/%.in $(BUILD)/manual/fill
	$(BUILD)/manual/fill <$< >$@

$(BUILD)/manual/fill: $(FILL_OBJS) $(filter-out %/cli/main.o,$(OBJS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(FILL_OBJS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(FORTIFY) $(CFLAGS) -MMD -MP -c -o $@ $<

# These keep their places under DOCDIR, so that their links work.
DOCUMENTS = README.md LICENSE $(shell find docs examples -type f) \
	src/capture/capture.proto tests/module/spin.c

install: all manual
	install -D -m 755 $(BUILD)/ktally "$(DESTDIR)$(BINDIR)/ktally"
	install -D -m 644 $(BUILD)/manual/ktally.1 "$(DESTDIR)$(MANDIR)/man1/ktally.1"
	install -D -m 644 $(BUILD)/manual/ktally.bash "$(DESTDIR)$(BASHDIR)/ktally"
	install -D -m 644 $(BUILD)/manual/ktally.zsh "$(DESTDIR)$(ZSHDIR)/_ktally"
	for file in $(DOCUMENTS); do \
		install -D -m 644 $$file "$(DESTDIR)$(DOCDIR)/$$file" || exit; \
	done

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/ktally" "$(DESTDIR)$(MANDIR)/man1/ktally.1" \
		"$(DESTDIR)$(BASHDIR)/ktally" "$(DESTDIR)$(ZSHDIR)/_ktally" \
		$(DOCUMENTS:%="$(DESTDIR)$(DOCDIR)/%")
	[ ! -d "$(DESTDIR)$(DOCDIR)" ] || find "$(DESTDIR)$(DOCDIR)" -type d -empty -delete

# Packs what is built already, into $(BUILD). dpkg-buildpackage builds afresh, with Debian's flags.
DEB_LITTER := $(addprefix debian/,.debhelper ktally files *.substvars *.log debhelper-build-stamp)

deb: all manual
	@scripts/install-deps deb
	@rm -rf $(DEB_LITTER)
	DEB_RULES_REQUIRES_ROOT=no DEB_BUILD_OPTIONS="noautodbgsym $(if $(filter 1,$(V)),,terse)" \
		debian/rules binary BUILD=$(BUILD) DEB_FOLDER=$(BUILD); \
		status=$$?; rm -rf $(DEB_LITTER); exit $$status

-include $(STATIC_OBJS:.o=.d) $(FILL_OBJS:.o=.d)

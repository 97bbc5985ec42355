# Installing on a host with no DaemonSet. The Makefile includes this.

PREFIX  ?= /usr/local
BINDIR  ?= $(PREFIX)/bin
MANDIR  ?= $(PREFIX)/share/man
UNITDIR ?= $(PREFIX)/lib/systemd/system

# The coordinator runs in a pod; whatever else the build has is for hosts.
HOST_BINARIES := $(filter-out build/nodewright-coordinator,$(BINARIES))

INSTALLED       := $(BINARIES)
INSTALLED_PAGES  = $(wildcard $(INSTALLED:build/%=packaging/man/%.[1-8]))
INSTALLED_UNIT   = $(DESTDIR)$(UNITDIR)/nodewright-agent.service
page_path        = $(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $1))/$(notdir $1)

.PHONY: install uninstall deb

install: $(INSTALLED)
	install -D -t '$(DESTDIR)$(BINDIR)' $^
	$(foreach page,$(INSTALLED_PAGES),install -D -m 644 $(page) '$(call page_path,$(page))' &&) true
	install -D -m 644 units/nodewright-agent.service '$(INSTALLED_UNIT)'
	sed -i 's|/usr/bin/nodewright-agent|$(BINDIR)/nodewright-agent|g' '$(INSTALLED_UNIT)'

uninstall:
	rm -f '$(INSTALLED_UNIT)' $(INSTALLED:build/%='$(DESTDIR)$(BINDIR)/%') \
	    $(foreach page,$(INSTALLED_PAGES),'$(call page_path,$(page))')

deb: $(HOST_BINARIES)
	@tests/install deb
	@rm -rf build/deb
	@$(MAKE) --silent install DESTDIR=build/deb/debian/nodewright PREFIX=/usr INSTALLED='$^'
	@CC='$(CC)' packaging/deb/assemble $(VERSION) build/deb build

# make            the binaries, in build/
# make install    the binaries, the unit and the man pages, under DESTDIR and PREFIX; `make uninstall` undoes it
# make deb        a Debian package for hosts, in build/; `make rpm` likewise
# make dist       the plugin's archives, its krew manifest, the chart, SBOMs and checksums, in build/dist
# make test       unit tests, simulation, fuzzers and end-to-end tests (needs root, for the lab)
# make test-vm    the Helm install on four virtual machines; MACHINES=... picks some (needs root)
# make test-hosts the core scenarios on each systemd and Kubernetes (needs root)
# make test-long  faults after each write, mixed faults on ten nodes, a thousand rollouts, and variants (needs root)
# make test-dist  installs each file of `make dist` away from the checkout (needs root)
# make coverage   the tests again under ASan and UBSan, and the lines that they reach (needs root)
# make unit       unit tests alone, under ASan and UBSan; CK_RUN_SUITE=name picks one file's
# make lint       formatting and static checks; FILES=... narrows them
# make format     rewrites the C files in the project's format
# make image      the container image for amd64 and arm64, as an OCI layout in build/image; ARCHITECTURES=... narrows it
# make demo       a rollout on three lab nodes (needs root)
#
# CROSS=arm64 or CROSS=amd64 builds for the other architecture: the binaries in build/CROSS, a package in build/.
# The packages and the image have their targets in packaging/*.mk; the simulation, the fuzzers and the benchmark,
# in tests/*/*.mk.

VERSION := 0.1.0

MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

COMMON_LIBS      := libcurl jansson libsystemd libcrypto yaml-0.1 libcap libsodium
AGENT_LIBS       := $(COMMON_LIBS) libarchive
COORDINATOR_LIBS := $(COMMON_LIBS) libmicrohttpd
PLUGIN_LIBS      := libcurl jansson libcrypto yaml-0.1
TEST_LIBS        := $(sort $(AGENT_LIBS) $(COORDINATOR_LIBS)) check libssl

PKG_CONFIG ?= pkg-config

include packaging/toolchain.mk

CFLAGS   ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS  ?= -Wl,-z,relro,-z,now
LANGUAGE := -std=c17 -D_GNU_SOURCE -I. -DVERSION='"$(VERSION)"'
WARNINGS := -Werror -Wall -Wextra -Wformat=2 -Wmissing-prototypes -Wshadow -Wstrict-prototypes -Wundef -Wvla \
            -Wwrite-strings -Wno-missing-field-initializers -Wno-unused-parameter
SANITIZE := -O0 -g -fsanitize=address,undefined -fno-sanitize-recover=all

find = $(sort $(shell find $(wildcard $1) /dev/null -type f -name '$2'))

COMMON      := $(call find,common,*.c)
AGENT       := $(call find,agent,*.c)
PLUGIN      := $(call find,coordinator/cli,*.c)
COORDINATOR := $(filter-out $(PLUGIN),$(call find,coordinator,*.c))
# The coordinator's decisions, which do no I/O.
DECIDER     := $(filter-out coordinator/kube/% coordinator/metrics/% coordinator/outbound/% \
                            %/coordinator.c %/main.c %/options.c,$(COORDINATOR))
SOURCES     := $(filter-out %/main.c,$(COMMON) $(AGENT) $(COORDINATOR) $(PLUGIN))
TESTS       := $(call find,tests/unit,*.c)
BINARIES    := $(OUT)/nodewright-agent $(OUT)/nodewright-coordinator $(OUT)/kubectl-nodewright

objects = $(patsubst %.c,$(OUT)/$1/%.o,$2)

.PHONY: all test test-long test-vm coverage unit lint format demo clean build-tools lint-tools
.DELETE_ON_ERROR:

all: $(BINARIES) $(OUT)/libcommon.a

build-tools:
	@tests/install build $(CROSS:%=cross-%)
	@$(check_libraries)

lint-tools: build-tools
	@tests/install lint

$(OUT)/obj/%.o: %.c Makefile | build-tools
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -ffile-prefix-map='$(CURDIR)'=. -MMD -MP -c -o $@ $<

build/test/%.o: %.c Makefile | build-tools
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(OUT)/libcommon.a: $(call objects,obj,$(COMMON))
$(OUT)/libcoordinator.a: $(call objects,obj,$(COORDINATOR))
$(OUT)/libcommon.a $(OUT)/libcoordinator.a:
	@rm -f $@
	@$(AR) rcs $@ $^

define link
	@echo "  LINK  $@"
	@$(CC) $1 -o $@ $^ -Wl,--as-needed $$($(PKG_CONFIG) --libs $2) -lm
endef

# Spells a file as the elements of a C array, with a NUL at the end.
define embed
	@mkdir -p $(@D)
	@{ od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; echo 0; } >$@
endef

$(OUT)/nodewright-agent: $(call objects,obj,$(AGENT)) $(OUT)/libcommon.a
	$(call link,$(LDFLAGS),$(AGENT_LIBS))

$(OUT)/nodewright-coordinator: $(call objects,obj,$(COORDINATOR)) $(OUT)/libcommon.a
	$(call link,$(LDFLAGS),$(COORDINATOR_LIBS))

PLUGIN_OBJECTS := $(call objects,obj,$(PLUGIN)) $(OUT)/libcoordinator.a $(OUT)/libcommon.a
$(OUT)/kubectl-nodewright: $(PLUGIN_OBJECTS)
	$(call link,$(LDFLAGS),$(PLUGIN_LIBS))

build/test/unit: $(call objects,test,$(SOURCES) $(TESTS))
	$(call link,$(SANITIZE),$(TEST_LIBS))

# The installer holds the unit's text.
$(call objects,obj,agent/install/setup.c) $(call objects,test,agent/install/setup.c): units/nodewright-agent.service

# `apply` and `plan` hold the schemas' text.
$(foreach flavour,obj test fuzz/obj,$(call objects,$(flavour),common/manifest/admission.c)): \
    build/crds/nodewright.inc build/crds/deploymentpolicy.inc build/crds/maintenancepolicy.inc
build/crds/%.inc: crds/%.yaml
	$(embed)

unit: build/test/unit
	@tests/sealed $<

test:
	@env -u MAKEFLAGS -u MAKELEVEL tests/run

test-vm:
	@tests/install lab
	@/usr/bin/python3 -m pytest tests/vm --verbose

test-long:
	@tests/install lab
	@LAB_NODES=10 /usr/bin/python3 -m pytest tests/e2e -m long --verbose --capture=no
	@/usr/bin/python3 -m pytest tests/e2e -m variant --verbose

coverage:
	@env -u MAKEFLAGS -u MAKELEVEL tests/coverage/run

demo:
	@env -u MAKEFLAGS -u MAKELEVEL tests/lab/demo

FILES ?= $(shell find .ci agent common coordinator crds packaging tests -type f -not -name '*.pyc' -not -path '*/seeds/*' 2>/dev/null)
scripts = $(shell awk 'FNR == 1 { if (/^\#!.*$1/) print FILENAME; nextfile }' $(FILES) /dev/null)
C_FILES = $(filter %.c %.h,$(FILES))
SHELL_FILES = $(sort $(filter %.sh,$(FILES)) $(call scripts,[ \/](ba)?sh))
PYTHON_FILES = $(sort $(filter %.py,$(FILES)) $(call scripts,python))

# A file is checked again when its object is rebuilt, which covers the headers that it includes.
.PRECIOUS: build/test/%.o
build/tidy/%.ok: build/test/%.o .clang-tidy tests/.clang-tidy | lint-tools
	@mkdir -p $(@D)
	@clang-tidy --quiet $*.c -- $(LANGUAGE) $(WARNINGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint: $(patsubst %.c,build/tidy/%.ok,$(filter %.c,$(FILES))) | lint-tools
	@$(if $(C_FILES),clang-format --dry-run --Werror $(C_FILES))
	@$(if $(SHELL_FILES),shellcheck --external-sources $(SHELL_FILES))
	@$(if $(PYTHON_FILES),/usr/bin/python3 -m flake8 $(PYTHON_FILES))
	@echo "lint: clean"

format: | lint-tools
	@clang-format -i $(C_FILES)

clean:
	rm -rf build

# The Containerfile builds without tests/.
include $(filter-out %/toolchain.mk,$(sort $(wildcard packaging/*.mk))) $(wildcard tests/*/*.mk)
-include $(call find,$(OUT)/obj build/test,*.d)

# The compiler and the libraries for the architecture that is being built. The Makefile includes this.

# Where tests/install keeps what it fetches.
CACHE := /var/cache/nodewright-lab

triplet_amd64 := x86_64-linux-gnu
triplet_arm64 := aarch64-linux-gnu

ifeq ($(CROSS),)
OUT     := build
SYSROOT :=
else ifeq ($(triplet_$(CROSS)),)
$(error CROSS is "$(CROSS)", but must be amd64 or arm64)
else
# tests/install makes the sysroot. Without -B, the compiler's own copy of libc, which gets no fixes, would come first.
OUT     := build/$(CROSS)
SYSROOT := $(CACHE)/sysroot-$(CROSS)
TRIPLET := $(triplet_$(CROSS))
override CC         := $(TRIPLET)-gcc --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/$(TRIPLET)
override AR         := $(TRIPLET)-ar
override PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_PATH= \
                       PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
endif

# The compiler may not be installed yet when this is read.
machine       = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
ARCHITECTURE := $(or $(CROSS),$(subst x86_64,amd64,$(subst aarch64,arm64,$(machine))))

# What the packaging scripts need to know.
TARGET_ENV := CC='$(CC)' SYSROOT='$(SYSROOT)'

# What `make image` and `make dist` are for. The one that is not this machine's is built by a make of its own.
ARCHITECTURES ?= amd64 arm64
FOREIGN       := $(filter-out $(ARCHITECTURE),$(ARCHITECTURES))
out_for        = $(if $(filter $(ARCHITECTURE),$1),$(OUT),build/$1)

# Every architecture shares these, so they are made before two makes could race for them.
GENERATED := $(patsubst crds/%.yaml,build/crds/%.inc,crds/nodewright.yaml crds/deploymentpolicy.yaml crds/maintenancepolicy.yaml) \
             $(patsubst %,build/completion/%.inc,bash fish zsh)

# `make test-dist` builds on these, which are no newer than what Ubuntu 22.04 and EL 9 have.
LEAST_VERSIONS := libcurl >= 7.74, libcrypto >= 3.0, libsystemd >= 247, jansson >= 2.13, libarchive >= 3.4, \
                  libmicrohttpd >= 0.9.72, yaml-0.1 >= 0.2.2, libcap >= 2.44, libsodium >= 1.0.18
check_libraries = $(PKG_CONFIG) --print-errors --exists '$(LEAST_VERSIONS)'

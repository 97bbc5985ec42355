# make fuzz-smoke  every parser for a moment, with the same inputs each time
# make fuzz        each for FUZZ_SECONDS, keeping what it learns in build/fuzz; TARGETS=... picks some

FUZZ_SECONDS ?= 300
FUZZ_FLAGS   := -O0 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

# Either would let addresses steer the search, and the same seed would not give the same inputs.
FUZZ_FLAGS   += -fno-sanitize-coverage=stack-depth,trace-cmp

# Only the parsers and what they call, to keep the build short.
FUZZED := $(call find,tests/fuzz common/api common/manifest common/plan common/util,*.c) $(DECIDER) $(addsuffix .c, \
    $(addprefix common/kube/,answer call config failover kubeconfig splitter) \
    $(addprefix common/http/,authorities compat exchange proxy) \
    $(addprefix agent/image/,artifact challenge containerd containerd-config credential crio-config daemon-flags \
        hash keyring manifest registries-conf requirement rootfs runtime-config signature source toml \
        trust unit-file verification) \
    $(addprefix agent/package/,check config file findings script) \
    $(addprefix agent/stage/,history transcript) \
    $(addprefix agent/cluster/,claims cordon env node) \
    $(addprefix coordinator/outbound/,access gate-protocol) \
    $(addprefix coordinator/cli/,args/flags args/pattern client/credential model/manifest print/output) \
    coordinator/kube/lease coordinator/signature-rules tests/unit/coordinator/shadow agent/apply/manifest agent/core/check-state agent/core/record agent/core/eviction-list agent/daemon/local-grant coordinator/metrics/address)

.PHONY: fuzz fuzz-smoke fuzz-tools

fuzz-tools: build-tools
	@tests/install fuzz

build/fuzz/obj/%.o: %.c tests/fuzz/fuzz.mk | fuzz-tools
	@mkdir -p $(@D)
	@clang $(LANGUAGE) $(WARNINGS) $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

# At a fixed address, since clang 14's ASan cannot start where a newer kernel may place a program.
build/fuzz/fuzzer: $(call objects,fuzz/obj,$(FUZZED))
	@echo "  LINK  $@"
	@clang $(FUZZ_FLAGS) -no-pie -o $@ $^ -Wl,--as-needed $$($(PKG_CONFIG) --libs $(AGENT_LIBS))

fuzz-smoke: build/fuzz/fuzzer
	@tests/fuzz/run smoke $(TARGETS)

fuzz: build/fuzz/fuzzer
	@tests/fuzz/run $(FUZZ_SECONDS) $(TARGETS)

-include $(call find,build/fuzz/obj,*.d)

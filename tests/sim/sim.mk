# make sim          the simulation's fixed seeds, under ASan and UBSan
# make soak         a million seeds, optimised, on every core; FROM= and SEEDS= choose others
# make sim-mutants  puts known faults into a copy of the cores, and shows that the simulation finds each

SIM := $(call find,tests/sim agent/core coordinator/core common/api common/plan common/util,*.c) \
       agent/cluster/cordon.c agent/cluster/node.c agent/cluster/permit.c tests/unit/coordinator/shadow.c

FROM  ?= 1
SEEDS ?= 1000000

.PHONY: sim soak sim-mutants

build/test/sim: $(call objects,test,$(SIM) agent/stage/job.c common/kube/call.c)
	$(call link,$(SANITIZE),$(COMMON_LIBS))

build/sim: $(call objects,obj,$(SIM) agent/stage/job.c common/kube/call.c)
	$(call link,$(LDFLAGS),$(COMMON_LIBS))

sim: build/test/sim
	@tests/sim/try-mutants --apply-only
	@ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=16 $< --seeds 120 --jobs $$(nproc)

soak: build/sim
	@$< --from $(FROM) --seeds $(SEEDS) --jobs $$(nproc) --counts

sim-mutants: build/sim
	@env -u MAKEFLAGS -u MAKELEVEL tests/sim/try-mutants

# make sim          the simulation's fixed seeds, under ASan and UBSan
# make soak         100,000 seeds, optimised, on every core; FROM= and SEEDS= choose others
# make sim-mutants  puts known faults into a copy of the cores, and shows that the simulation finds each

SIM := $(wildcard tests/sim/*.c) \
       $(call find,agent/core common/api common/plan common/util,*.c) $(DECIDER) \
       $(addprefix coordinator/kube/,cache.c control-loop.c deadlines.c lease.c objects.c write-tracker.c) \
       agent/cluster/cordon.c agent/cluster/marks.c agent/cluster/node.c agent/stage/job.c common/kube/call.c \
       tests/unit/coordinator/shadow.c

FROM  ?= 1
SEEDS ?= 100000

.PHONY: sim soak sim-mutants

build/test/sim: $(call objects,test,$(SIM))
	$(call link,$(SANITIZE),$(COMMON_LIBS))

build/sim: $(call objects,obj,$(SIM))
	$(call link,$(LDFLAGS),$(COMMON_LIBS))

sim: build/test/sim
	@tests/sim/try-mutants --apply-only
	@ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=16 tests/sealed $< --seeds 240 --jobs $$(nproc)

soak: build/sim
	@tests/sealed $< --from $(FROM) --seeds $(SEEDS) --jobs $$(nproc) --compare-every 16 --keep-going --counts

sim-mutants: build/sim
	@env -u MAKEFLAGS -u MAKELEVEL tests/sim/try-mutants

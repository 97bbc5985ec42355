# make bench-jobs   replays GPU jobs through the real cores, in simulated time; TRACE=FILE takes them from a CSV

REPLAY := $(wildcard tests/replay/*.c) $(call find,agent/core common/api common/plan common/util,*.c) $(DECIDER) \
          coordinator/kube/lease.c coordinator/kube/objects.c agent/cluster/cordon.c agent/cluster/marks.c agent/cluster/node.c \
          agent/stage/job.c common/kube/call.c

.PHONY: bench-jobs

build/replay: $(call objects,obj,$(REPLAY))
	$(call link,$(LDFLAGS),$(COMMON_LIBS))

# The file's name goes through the environment, so that no shell reads it.
bench-jobs: export TRACE_FILE := $(value TRACE)
bench-jobs: build/replay
	@tests/sealed tests/replay/bench-jobs $${TRACE_FILE:+"$$TRACE_FILE"}

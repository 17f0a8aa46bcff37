# The wheel, and the programs that the tests put around bqhaul.

PIPELINES_MADE := $(call stamp,$(DEPS)/pipelines,make/pipelines.yml)
TEST_NEEDS += $(PIPELINES_MADE)

$(PIPELINES_MADE):
	$(call conda-env,make/pipelines.yml)

# A frame from Python, beside Google's client. Both use the build environment's pandas and pyarrow.

DATAFRAME_MADE := $(call stamp,$(DEPS)/dataframe,make/dataframe.mk)

.PHONY: bench-dataframe

$(DATAFRAME_MADE): | $(ENV_MADE)
	$(ENV)/bin/python -m venv --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check 'google-cloud-bigquery[pandas]==3.*' pandas-gbq
	@touch $@

bench-dataframe: build $(DATAFRAME_MADE)
	BQHAUL_EXECUTABLE=$(abspath $(BUILD))/bqhaul PYTHONPATH=$(CURDIR)/python $(DEPS)/dataframe/bin/python bench/dataframe.py

PYTHON ?= python3
VENV ?= .venv
DATA ?= data
PRESET ?= paper
DEVICE ?= cpu

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PRAGCAP := $(BIN)/pragcap

.PHONY: install demo test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(PRAGCAP) demo --device $(DEVICE)

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each experiment runs into runs/NAME. Run again, it reuses what is finished and resumes the rest.
reproduce-%: export PRAGCAP_RUN = runs/$(@:reproduce-%=%)
reproduce-%: export PRAGCAP_DEVICE = $(DEVICE)

# One row of results.json: $(call row,NAME,options of decode,options of score)
define row
	$(PRAGCAP) decode $(2) --json > $(PRAGCAP_RUN)/$(1).jsonl
	$(PRAGCAP) score $(PRAGCAP_RUN)/$(1).jsonl --save-as $(1) $(3)

endef

PREP = --preset $(PRESET) $(if $(ENCODER),--encoder $(ENCODER))
CUB_METHODS := literal is semi-blind-is blind-is rs rs-listener rs-random

reproduce-cub: $(INSTALLED)
	$(PRAGCAP) prep-cub "$(DATA)/cub" $(PREP)
	$(PRAGCAP) build-justify $(if $(REFERENCES),--references "$(REFERENCES)")
	$(PRAGCAP) train --model attend
	$(PRAGCAP) train --model blind
	$(PRAGCAP) train --model listener
	$(PRAGCAP) sweep-lambda --method is,semi-blind-is,blind-is,rs,rs-listener
	$(foreach method,$(CUB_METHODS),$(call row,$(method),--method $(method)))
	$(PRAGCAP) status

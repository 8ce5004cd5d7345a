PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test validate lint benchmark benchmark-files

demo: $(VENV)/.has-examples
	$(BIN)/python -m jaxsim demo $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

validate: $(VENV)/.has-test
	JAXSIM_VALIDATE=1 $(BIN)/python -m pytest -n auto --dist loadfile -m "" $(ARGS)

lint: $(VENV)/.has-lint $(VENV)/.has-examples
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.has-examples $(VENV)-peers/.installed
	$(BIN)/python -m benchmarks.rigid --peers $(VENV)-peers/bin/python $(ARGS)

benchmark-files: $(VENV)/.has-benchmark
	$(BIN)/python -m benchmarks.files $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

$(VENV)-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(VENV)-peers
	$(VENV)-peers/bin/python -m pip install --quiet --requirement $<
	@touch $@

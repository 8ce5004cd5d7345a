PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test validate lint benchmark benchmark-deformable benchmark-fluids benchmark-files benchmark-contact benchmark-coupled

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

benchmark-deformable: $(VENV)/.has-examples $(VENV)-soft_peers/.installed
	$(BIN)/python -m benchmarks.deformable --peers $(VENV)-soft_peers/bin/python $(ARGS)

benchmark-fluids: $(VENV)/.has-examples $(VENV)-soft_peers/.installed
	$(BIN)/python -m benchmarks.fluids --peers $(VENV)-soft_peers/bin/python $(ARGS)

benchmark-contact: $(VENV)/.has-test $(VENV)-peers/.installed
	$(BIN)/python -m benchmarks.contact --peers $(VENV)-peers/bin/python $(ARGS)

benchmark-coupled: $(VENV)/.has-examples $(VENV)-soft_peers/.installed
	$(BIN)/python -m benchmarks.coupled --peers $(VENV)-soft_peers/bin/python $(ARGS)

benchmark-files: $(VENV)/.has-benchmark
	$(BIN)/python -m benchmarks.files $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

$(VENV)-%/.installed: benchmarks/%.txt
	$(PYTHON) -m venv $(VENV)-$*
	$(VENV)-$*/bin/python -m pip install --quiet --requirement $<
	@touch $@

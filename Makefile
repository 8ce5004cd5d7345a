PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := --peers $(VENV)-peers/bin/python --genesis $(VENV)-soft_peers/bin/python

.PHONY: demo test validate notebooks lint benchmark benchmark-deformable benchmark-fluids benchmark-files benchmark-contact benchmark-coupled benchmark-loading benchmark-rendering benchmark-learning benchmark-latency benchmark-gradients

demo: $(VENV)/.has-examples
	$(BIN)/python -m jaxsim demo $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

validate: $(VENV)/.has-test .venv-corpus/.installed
	JAXSIM_VALIDATE=1 $(BIN)/python -m pytest -n auto --dist loadfile -m "" $(ARGS)
	$(if $(ARGS),,$(MAKE) notebooks)

notebooks: $(VENV)/.has-test
	$(BIN)/python -m pytest --nbmake --nbmake-timeout 1200 notebooks

lint: $(VENV)/.has-lint $(VENV)/.has-examples
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.has-examples $(VENV)-peers/.installed $(VENV)-soft_peers/.installed
	$(BIN)/python -m benchmarks.rigid $(PEERS) $(ARGS)

benchmark-gradients: $(VENV)/.has-examples
	$(BIN)/python -m benchmarks.soft_gradients $(ARGS)

benchmark-latency: $(VENV)/.has-examples
	$(BIN)/python -m benchmarks.latency

benchmark-deformable: $(VENV)/.has-examples $(VENV)-soft_peers/.installed
	$(BIN)/python -m benchmarks.deformable --peers $(VENV)-soft_peers/bin/python $(ARGS)

benchmark-fluids: $(VENV)/.has-examples $(VENV)-soft_peers/.installed
	$(BIN)/python -m benchmarks.fluids --peers $(VENV)-soft_peers/bin/python $(ARGS)

benchmark-contact: $(VENV)/.has-test $(VENV)-peers/.installed
	$(BIN)/python -m benchmarks.contact --peers $(VENV)-peers/bin/python $(ARGS)

benchmark-coupled: $(VENV)/.has-examples $(VENV)-soft_peers/.installed
	$(BIN)/python -m benchmarks.coupled --peers $(VENV)-soft_peers/bin/python $(ARGS)

benchmark-loading: $(VENV)/.has-examples
	$(BIN)/python -m benchmarks.loading $(ARGS)

benchmark-rendering: $(VENV)/.has-examples
	$(BIN)/python -m benchmarks.rendering $(ARGS)

benchmark-learning: $(VENV)/.has-examples
	$(BIN)/python -m benchmarks.learning $(ARGS)

benchmark-files: $(VENV)/.has-benchmark
	$(BIN)/python -m benchmarks.files $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

# Only their data is read, so any wheel serves. PyBullet's newest is for Python 3.11 on Linux.
.venv-corpus/.installed: tests/corpus.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --only-binary :all: --target $(@D) \
		--python-version 3.11 --platform manylinux2014_x86_64 --requirement $<
	@touch $@

$(VENV)-%/.installed: benchmarks/%.txt
	$(PYTHON) -m venv $(VENV)-$*
	$(VENV)-$*/bin/python -m pip install --quiet --requirement $<
	@touch $@

# Every target sets up .venv first. Flags for `repro` go in ARGS: make matrix RECIPE=int64_mean ARGS='--runs 10'
PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps
COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes \
	--no-header --no-annotate --no-python-downloads
# A constraint from the user's pip set-up would contradict the locked versions.
unexport PIP_CONSTRAINT
export RECIPE

.PHONY: matrix recheck bisect publish test test-quick test-engines test-pythons test-torch coverage lint benchmark accuracy lock setup

matrix bisect: setup
	@$(BIN)/repro $@ "$${RECIPE:?name a recipe, as in: make $@ RECIPE=int64_mean}" $(ARGS)

recheck: setup
	@$(BIN)/repro recheck $${RECIPE:+"$$RECIPE"} $(ARGS)

publish: setup
	@$(BIN)/repro publish $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n 6 --maxschedchunk 1 $(ARGS)

test-quick: .venv/dev
	$(BIN)/pytest -n 2 -m "not engine and not torch and not slow" $(ARGS)

test-engines: .venv/dev
	.ci/with-engine containerd $(BIN)/pytest -n 4 -m docker $(ARGS)
	.ci/with-engine podman $(BIN)/pytest -n 4 -m docker $(ARGS)

test-pythons: .venv/dev
	$(BIN)/pytest -n 2 -m pythons $(ARGS)

test-torch: .venv/dev
	$(BIN)/pytest -m torch $(ARGS)

coverage: .venv/dev
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -n 2 -m "not engine and not torch" $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

benchmark: .venv/dev
	$(BIN)/python -m benchmarks $(ARGS)

accuracy: .venv/dev
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

lock: setup
	$(COMPILE) --group setup -o requirements/run.txt
	$(COMPILE) --group setup --group dev -c requirements/run.txt -o requirements/dev.txt

setup: .venv/run

.venv/run: pyproject.toml requirements/run.txt
	@test -n "$(PYTHON)" || { echo "repro-harness needs Python 3.11 or later; name one with PYTHON=..." >&2; exit 3; }
	@echo "Setting up .venv" >&2
	@$(PYTHON) -m venv .venv >&2
	@$(INSTALL) --require-hashes -r requirements/run.txt >&2
	@$(INSTALL) --no-build-isolation --editable . >&2
	@$(BIN)/python -m compileall -q harness >&2
	@touch $@

.venv/dev: .venv/run requirements/dev.txt
	@echo "Adding the development tools to .venv" >&2
	@$(INSTALL) --require-hashes -r requirements/dev.txt >&2
	@touch $@

# make firmware MODEL=house    also MODEL=path/to/part.stl, and the options in `firmware` below
# make run MODEL=house         the same, then boots it under QEMU; FRAMES=file or directory of recorded frames
# make test | lint | bench | fuzz

PYTHON ?= python3
MODEL ?= house
BIN := .venv/bin

# Values reach the recipe through the environment, so no character in a file's name becomes shell code.
OPTIONS := MODEL TARGET SENSOR DISTANCE SCENE UNITS METHOD VIEWS COMPILER COSTS ACCURACY FLASH RAM FRAMES INPUT OBJECTS FIND STREAM
$(foreach option,$(OPTIONS),$(eval override $(option) := $$(value $(option))))
export $(OPTIONS)

.PHONY: firmware run test lint bench fuzz

firmware: .venv/installed
	@$(BIN)/vacl compile $${TARGET:+"--target=$$TARGET"} $${SENSOR:+"--sensor=$$SENSOR"} \
	  $${DISTANCE:+"--distance=$$DISTANCE"} $${SCENE:+"--scene=$$SCENE"} $${UNITS:+"--units=$$UNITS"} \
	  $${METHOD:+"--method=$$METHOD"} $${VIEWS:+"--views=$$VIEWS"} $${COMPILER:+"--cc=$$COMPILER"} \
	  $${COSTS:+"--costs=$$COSTS"} $${ACCURACY:+"--accuracy=$$ACCURACY"} \
	  $${INPUT:+"--input=$$INPUT"} $${OBJECTS:+"--objects=$$OBJECTS"} $${FIND:+"--find=$$FIND"} \
	  $(if $(filter-out 0 no false off,$(STREAM)),--stream) $${FLASH:+"--flash=$$FLASH"} $${RAM:+"--ram=$$RAM"} -- "$$MODEL"

run: firmware
	@name=$$($(BIN)/python -c 'import os, vacl_codegen.config.options as o; print(o.make_spec(os.environ["MODEL"], {}).name)') && \
	  $(BIN)/vacl boot $${COMPILER:+"--cc=$$COMPILER"} -- "build/$$name" $${FRAMES:+"$$FRAMES"}

test: .venv/installed
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/linters
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror runtime_c/vacl_runtime/*/*.[ch]
	PYTHONPATH=tests $(BIN)/python -m runtime.lint
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m bench $(BENCH)

fuzz: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m fuzz $(FUZZ)

.venv/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "vacl needs Python 3.15 or later: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@

.venv/linters: .venv/installed
	$(BIN)/pip install --quiet --editable '.[lint]'
	touch $@

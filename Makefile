VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

C_FILES = $(shell find include src python tests examples benchmarks -name '*.[ch]' 2>/dev/null)

.PHONY: build test test-c test-python asan tsan format lint tidy

build:
	@$(BIN)/python -m pip install -q --no-build-isolation --no-deps --no-index \
		-Cbuild-dir=build/python -Csetup-args=-Dwerror=true . >build.log 2>&1 || { cat build.log; false; }; \
		status=$$?; rm -f build.log; exit $$status

test: test-c test-python

test-python: build
	$(BIN)/python -m pytest -q

build/c/build.ninja:
	meson setup build/c -Dwerror=true -Dbuildtype=debugoptimized
build/asan/build.ninja:
	CC=clang meson setup build/asan -Dwerror=true -Doptimization=1 -Ddebug=true -Db_lundef=false \
		-Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all
build/tsan/build.ninja:
	CC=clang meson setup build/tsan -Dwerror=true -Doptimization=1 -Ddebug=true -Db_lundef=false \
		-Db_sanitize=thread

test-c: build/c/build.ninja
	meson test -C build/c --print-errorlogs
asan tsan: %: build/%/build.ninja
	meson test -C build/$@ --print-errorlogs

format:
	clang-format -i $(C_FILES)
	$(BIN)/python -m ruff format -q .

lint:
	clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m ruff check .
	$(BIN)/python -m mypy

TIDY_FILES ?= $(filter %.c,$(C_FILES))
tidy: build/asan/build.ninja
	printf '%s\n' $(TIDY_FILES) | xargs -P "$$(nproc)" -n 4 clang-tidy --quiet -p build/asan \
		--extra-arg=-isystem"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"

# Each target installs what it needs: system packages, a virtual environment, and the build.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
# Packages are installed uncompiled, and each process that a test starts would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

C_FILES = $(shell find include src python tests examples benchmarks -name '*.[ch]')
PIP = $(BIN)/python -m pip --disable-pip-version-check

.PHONY: demo test bench bench-decode tools build wheel sdist test-c test-python test-install \
	test-aarch64 test-neon bench-neon asan tsan fuzz format lint tidy docs
.SECONDARY:

demo: $(VENV)/.has-run build
	$(BIN)/python examples/demo.py $(if $(DATA),"$(DATA)")

test: test-c test-python

bench: $(VENV)/.has-bench build
	$(BIN)/python benchmarks/loaders.py $(if $(DATA),--images "$(DATA)") $(ARGS)
	$(if $(ARGS),,$(BIN)/python benchmarks/python_datasets.py $(if $(DATA),--images "$(DATA)"))
	$(if $(ARGS),,$(BIN)/python benchmarks/remote.py $(if $(DATA),--images "$(DATA)"))

build/release/build.ninja: | tools
	meson setup build/release
bench-decode: build/release/build.ninja
	meson compile -C build/release decode_benchmark
	build/release/benchmarks/decode_benchmark "$(DATA)"

# ---- Set-up ----

$(VENV)/pyvenv.cfg:
	PYTHON=$(PYTHON) scripts/install-system.sh build
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing the Python packages for '$*'"
	@$(BIN)/python scripts/requirements.py $* >$@.txt
	@$(PIP) install -q --no-compile -r $@.txt
	@mv $@.txt $@

# Its test is skipped where it has no wheel.
$(VENV)/oldest-pillow: | $(VENV)/pyvenv.cfg
	-@$(PIP) install -q --no-compile --only-binary :all: --target $@ pillow==10.4.0

tools: $(VENV)/.has-build

build: tools
	@echo "Building minimal-dataset"
	@$(PIP) install -q --no-build-isolation --no-deps --no-index -Cbuild-dir=build/python \
		$(if $(WERROR),-Csetup-args=-Dwerror=true) .

# ---- Packages ----

wheel: tools $(VENV)/.has-wheel
	scripts/install-system.sh build
	rm -rf build/wheel/made build/wheel/licences dist/*.whl
	scripts/collect-licences.sh build/wheel/licences
	$(BIN)/python -m build --wheel --no-isolation --outdir build/wheel/made \
		-Cbuild-dir=build/wheel/meson -Csetup-args=-Dstatic_codecs=true \
		-Csetup-args=-Dauto_features=enabled \
		-Csetup-args=-Dcodec_licences=$(CURDIR)/build/wheel/licences
	auditwheel repair --strip --wheel-dir dist build/wheel/made/*.whl

sdist: tools $(VENV)/.has-wheel
	$(BIN)/python -m build --sdist --no-isolation --outdir dist

docs: $(VENV)/.has-test
	$(BIN)/python -m mkdocs build

# ---- Tests ----

test-python: WERROR = 1
test-python: $(VENV)/.has-test $(VENV)/oldest-pillow build
	scripts/install-system.sh test
	scripts/install-servers.sh
	$(BIN)/python -m pytest -q -n logical --maxprocesses 4 --dist loadfile $(ARGS)

build/c/build.ninja: | tools
	meson setup build/c -Dwerror=true -Dbuildtype=debugoptimized
build/asan/build.ninja: | tools
	scripts/install-system.sh lint
	CC=clang meson setup build/asan -Dwerror=true -Doptimization=1 -Ddebug=true -Db_lundef=false \
		-Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all
build/tsan/build.ninja: | tools
	scripts/install-system.sh lint
	CC=clang meson setup build/tsan -Dwerror=true -Doptimization=1 -Ddebug=true -Db_lundef=false \
		-Db_sanitize=thread

test-c: build/c/build.ninja
	meson compile -C build/c
	meson test -C build/c --print-errorlogs
asan tsan: %: build/%/build.ninja
	meson test -C build/$@ --print-errorlogs $(ARGS)

test-install: wheel sdist $(VENV)/.has-test
	PYTHON=$(BIN)/python tests/install/check.sh

build/aarch64/build.ninja: | tools
	scripts/install-system.sh aarch64
	meson setup build/aarch64 --cross-file scripts/aarch64.ini -Dwerror=true
test-aarch64: build/aarch64/build.ninja
	meson test -C build/aarch64 --print-errorlogs --timeout-multiplier 5
NEON_TESTS = $(addprefix test_,cpu kernels jpeg_colours jpeg_damage jpeg_pixels jpeg_resized png_pixels)
test-neon: build/aarch64/build.ninja
	meson test -C build/aarch64 --print-errorlogs $(NEON_TESTS)
bench-neon: build/aarch64/build.ninja $(VENV)/.has-bench
	meson compile -C build/aarch64 apply_recipe
	$(BIN)/python benchmarks/instructions.py $(if $(DATA),--images "$(DATA)")

FUZZ_SECONDS ?= 60
build/fuzz/build.ninja: | tools
	scripts/install-system.sh lint
	CC=clang meson setup build/fuzz -Doptimization=2 -Ddebug=true -Db_lundef=false \
		-Db_sanitize=address,undefined \
		-Dc_args="-fno-sanitize-recover=all -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp"
build/fuzz/corpus: tests/fuzz/seeds.py | $(VENV)/.has-test build
	PYTHONPATH=tests/python $(BIN)/python $< $@
	touch $@
fuzz: $(addprefix fuzz-,annotations arrow image jpeg lmdb msgpack objects parquet png server stored tables tar value zip)
FUZZ_ARGS = -max_len=32768 -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	-artifact_prefix=$(CURDIR)/build/fuzz/failed/$(@:fuzz-%=%)/ $(CURDIR)/build/fuzz/corpus/$(@:fuzz-%=%)
fuzz-tables: $(VENV)/.has-fuzz build/fuzz/corpus build
	mkdir -p build/fuzz/failed/tables
	$(BIN)/python tests/fuzz/fuzz_tables.py $(FUZZ_ARGS)
fuzz-%: build/fuzz/build.ninja build/fuzz/corpus
	flock build/fuzz meson compile -C build/fuzz fuzz_$*
	mkdir -p build/fuzz/corpus/$* build/fuzz/failed/$*
	build/fuzz/tests/fuzz/fuzz_$* -malloc_limit_mb=256 $(FUZZ_ARGS)

# ---- Style ----

format: $(VENV)/.has-lint
	clang-format -i $(C_FILES)
	$(BIN)/python -m ruff format -q .

lint: $(VENV)/.has-lint
	scripts/install-system.sh lint
	@clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m ruff check .
	$(BIN)/python -m mypy

# One file a process: over several, the analyser loses track of va_start.
TIDY_FILES ?= $(filter %.c,$(C_FILES))
tidy: build/asan/build.ninja
	scripts/install-system.sh aarch64
	@printf '%s\n' $(TIDY_FILES) | sed '/neon.c$$/s/$$/ --extra-arg=--target=aarch64-linux-gnu/' | \
		xargs -P "$$(nproc)" -L 1 clang-tidy --quiet -p build/asan \
		$(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=75000) \
		--extra-arg=-isystem"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"

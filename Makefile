# Needs Python 3.14, Rust 1.100 and make. Everything else is installed into .venv, at the versions
# in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
UV := $(or $(shell command -v uv),target/uv/bin/uv)
INSTALL := $(UV) pip install --quiet --python .venv
EXTENSION := python/partita/_core.abi3.so
SOURCES := Cargo.toml Cargo.lock $(shell find src models -type f)
GROUPS := build test lint docs viewer bench train teacher
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python
export UV_CONSTRAINT := constraints.txt

.PHONY: demo test test-viewer test-training lint docs bench accuracy wheel installs constraints \
	c-library c-header c-test

demo: $(EXTENSION) install-build  ## Segments IMAGE, or a generated one, into demo/
	mkdir -p demo
	$(if $(IMAGE),,$(BIN)/python examples/sample_image.py demo/sample.png)
	$(BIN)/partita segment "$(or $(IMAGE),demo/sample.png)" -o demo --overlay demo --mean-color demo

test: $(EXTENSION) install-test
	cargo test --locked --features capi,image,ndarray
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

test-viewer: $(EXTENSION) install-test install-viewer  ## Needs Xvfb: see .ci/run
	xvfb-run -a -s "-screen 0 1280x900x24" $(BIN)/pytest -q tests/viewer

test-training: $(EXTENSION) install-test install-train  ## Installs PyTorch
	$(BIN)/pytest -q tests/training

lint: $(EXTENSION) install-test install-lint install-train
	cargo fmt --check
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest partita._core

docs: $(EXTENSION) install-docs  ## Builds the API reference into site/
	rm -rf site
	$(BIN)/python docs/reference.py site

bench: $(EXTENSION) install-bench  ## Prints the tables of docs/speed.md
	$(BIN)/python -m benches $(ARGS)

accuracy: $(EXTENSION) install-build  ## Prints the table of docs/accuracy.md
	$(BIN)/python -m benches.accuracy $(ARGS)

wheel: install-build
	$(BIN)/maturin build --release --locked --out dist

installs: install-build  ## Installs from a wheel, the sdist and git, with no extras, and uses each
	rm -rf dist/installs
	$(BIN)/maturin build --release --locked --out dist/installs
	$(BIN)/maturin sdist --out dist/installs
	$(BIN)/python tests/packaging/install.py dist/installs/* "git+file://$(CURDIR)"

constraints: | $(UV)  ## Pins the latest release of every Python package
	env -u UV_CONSTRAINT $(UV) pip compile --quiet --universal --upgrade --no-annotate --all-extras \
		$(addprefix --group ,$(GROUPS)) --custom-compile-command "make constraints" \
		--output-file constraints.txt pyproject.toml

SHARED := libpartita.$(if $(filter Darwin,$(shell uname)),dylib,so)
C_TOUR := -Wall -Wextra -Wpedantic -Werror -g -Iinclude examples/c/tour.c \
	-Ltarget/debug -lpartita -Wl,-rpath,"$(CURDIR)/target/debug"

c-library:  ## The header and the shared and static libraries, in dist/c
	cargo rustc --locked --release --lib --features capi --crate-type cdylib,staticlib $(ARGS)
	mkdir -p dist/c/include dist/c/lib
	cp include/partita.h dist/c/include
	cp target/release/$(SHARED) target/release/libpartita.a dist/c/lib

c-header:
	PARTITA_WRITE_HEADER=1 cargo test --locked --features capi --test c_header

c-test: $(EXTENSION) install-test  ## Needs C and C++ compilers, and valgrind
	cargo rustc --locked --lib --features capi --crate-type cdylib
	$(CXX) -std=c++11 -x c++ $(C_TOUR) -o target/tour && target/tour
	$(CC) -std=c99 $(C_TOUR) -o target/tour
	valgrind --quiet --leak-check=full --errors-for-leak-kinds=definite,indirect,possible \
		--error-exitcode=1 target/tour
	PARTITA_C_LIBRARY=target/debug/$(SHARED) $(BIN)/pytest -q tests/packaging/test_c.py \
		tests/methods/test_felzenszwalb.py

target/uv/bin/uv:
	$(PYTHON) -m venv target/uv
	target/uv/bin/pip install --quiet --constraint constraints.txt uv

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --clear .venv

# Runs every time: uv returns at once when the dependencies and the group are already installed.
install-%: | $(BIN)/python $(UV)
	$(INSTALL) --requirements pyproject.toml --group $*

$(EXTENSION): $(SOURCES) $(BIN)/partita | install-build
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --release --locked --uv
	touch $@

# A missing or removed environment makes the extension out of date.
$(BIN)/partita:

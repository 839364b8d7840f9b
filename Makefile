# Each target installs what it needs, under ~/.cache/windlass.

CARGO ?= cargo
SOAK_SECONDS ?= 1200
GUEST_CARGO = cd plugins && CARGO_TARGET_DIR=../target/wasm ../scripts/wasm-toolchain cargo

OPTIMISED = --config .cargo/optimised.toml

.PHONY: build demo test soak bench dist lint fmt

build:
	$(CARGO) build --locked --workspace --bin windlass $(OPTIMISED)
	mkdir -p dist/bin
	rm -f dist/bin/windlass
	cp target/debug/windlass dist/bin/windlass
	WINDLASS_BIN=dist/bin/windlass scripts/build-guests

demo: build
	scripts/demo

test: build
	scripts/install-tools >/dev/null
	$(GUEST_CARGO) test --locked --workspace
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass $(CARGO) test --locked --workspace --no-fail-fast

soak: build
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass WINDLASS_SOAK_SECONDS=$(SOAK_SECONDS) \
		$(CARGO) test --locked --workspace --test soak -- --nocapture

# For some suites only: make bench SUITES="settle swap"
bench: build
	tests/bench/build-peers
	$(CARGO) build --locked --workspace --bin windlass-bench $(OPTIMISED)
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass target/debug/windlass-bench $(SUITES)

dist: build
	scripts/dist

lint:
	$(CARGO) fmt --all --check
	$(GUEST_CARGO) fmt --all --check
	rustfmt --edition 2024 --check host/cli/templates/rust/src/lib.rs
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(GUEST_CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(GUEST_CARGO) clippy --locked --workspace --release --target wasm32-unknown-unknown -- -D warnings
	scripts/lint-scripts
	scripts/lint-languages
	tests/bench/lint-peers

fmt:
	$(CARGO) fmt --all
	$(GUEST_CARGO) fmt --all

# Each target installs what it needs, under ~/.cache/windlass.

CARGO ?= cargo
SOAK_SECONDS ?= 1200
# A test keeps README.md and the chart's kubeVersion in line with this.
OLDEST_KUBERNETES = 1.30.3
GUEST_CARGO = cd plugins && CARGO_TARGET_DIR=../target/wasm ../scripts/wasm-toolchain cargo
# Every target asks for the same profile and features, so that dependencies are built once.
HOST = --locked --release --workspace $(CARGO_FLAGS)
# What `windlass types` builds for Rust, on the user's machine.
GENERATOR = host/cli/generators/rust/Cargo.toml
CARGO_DENY = PATH="$$(scripts/install-tools cargo-deny):$$PATH" $(CARGO) deny --locked

.PHONY: build build-tests demo test test-oldest soak bench dist image test-release packages lint lint-host lint-rest fmt

build:
	$(CARGO) build $(HOST) --bin windlass
	mkdir -p dist/bin
	rm -f dist/bin/windlass
	cp target/release/windlass dist/bin/windlass
	WINDLASS_BIN=dist/bin/windlass scripts/build-guests

demo: build
	scripts/demo

build-tests: build
	scripts/install-tools >/dev/null
	$(CARGO) test $(HOST) --no-run

test: build-tests
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass $(CARGO) test $(HOST) --no-fail-fast
	$(GUEST_CARGO) test --locked --workspace

# The end-to-end tests, on the oldest Kubernetes that Windlass supports. .ci/run leaves this out.
test-oldest: build-tests
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass WINDLASS_KUBERNETES_VERSION=$(OLDEST_KUBERNETES) \
		$(CARGO) test $(HOST) --no-fail-fast --test authoring --test operating --test reconciling --test soak

soak: build
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass WINDLASS_SOAK_SECONDS=$(SOAK_SECONDS) \
		$(CARGO) test $(HOST) --test soak -- --ignored --nocapture

# For some suites only: make bench SUITES="settle swap". For all that it takes: SUITES=--help
bench: build
	tests/bench/build-peers
	$(CARGO) build $(HOST) --bin windlass-bench --config profile.release.package.windlass-e2e.opt-level=2
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass target/release/windlass-bench $(SUITES)

dist: build
	scripts/dist

image: build
	scripts/image

# The tests of the tarball, the image and the chart, on the binary that goes into them.
test-release: build
	WINDLASS_BIN=$(CURDIR)/dist/bin/windlass $(CARGO) test $(HOST) --test operating -- release:: image:: chart::

packages:
	scripts/package-sdks

lint: lint-host lint-rest

lint-host:
	$(CARGO) fmt --all --check
	$(CARGO) clippy $(HOST) --all-targets -- -D warnings
	$(CARGO) clippy --locked --manifest-path $(GENERATOR) --target-dir target $(CARGO_FLAGS) -- -D warnings

# Nothing here waits for the host's build directory, so .ci/run does it during the build.
lint-rest:
	$(CARGO_DENY) check licenses sources
	$(CARGO_DENY) --manifest-path plugins/Cargo.toml check licenses sources
	$(CARGO_DENY) --manifest-path $(GENERATOR) check licenses sources
	$(GUEST_CARGO) fmt --all --check
	rustfmt --edition 2024 --check host/cli/templates/rust/src/lib.rs host/cli/generators/rust/src/main.rs
	$(GUEST_CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(GUEST_CARGO) clippy --locked --workspace --release --target wasm32-unknown-unknown -- -D warnings
	scripts/lint-cycles
	scripts/lint-scripts
	scripts/lint-languages
	tests/bench/lint-peers

fmt:
	$(CARGO) fmt --all
	$(GUEST_CARGO) fmt --all

CARGO ?= cargo
PYTHON ?= python3
BERTH_TOOLS ?= $(CURDIR)/.tools
override BERTH_TOOLS := $(abspath $(BERTH_TOOLS))
export BERTH_TOOLS

BIN := $(BERTH_TOOLS)/bin
POLICIES := --manifest-path policies/Cargo.toml
SOURCES = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
# The example policies import bindings that exist only while they are being built.
TYPED_PYTHON = $(call SOURCES,'tests/*.py' 'deploy/*.py')

.PHONY: build tools rust-tools lint test demo

build: rust-tools
	$(CARGO) build --locked --workspace

tools: rust-tools
	@$(PYTHON) tests/testbed/install.py

rust-tools:
	@test -d "$$(rustc --print target-libdir --target wasm32-unknown-unknown)" || rustup target add wasm32-unknown-unknown
	@cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
	@cargo clippy --version >/dev/null 2>&1 || rustup component add clippy

lint: tools
	$(CARGO) fmt --all --check
	$(CARGO) fmt $(POLICIES) --all --check
	"$(BIN)/ruff" check --no-cache --line-length 120 $(call SOURCES,'*.py')
	"$(BIN)/ruff" format --no-cache --line-length 120 --check $(call SOURCES,'*.py')
	"$(BIN)/mypy" --strict --cache-dir "$(BERTH_TOOLS)/mypy-cache" $(TYPED_PYTHON)
	"$(BIN)/shellcheck" .ci/run $(call SOURCES,'*.sh')
	$(CARGO) clippy $(POLICIES) --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

test: tools
	$(CARGO) test $(POLICIES) --locked --workspace
	$(CARGO) test --locked --workspace --no-fail-fast

# make demo [MANIFESTS=path] [POLICY=ref] [FLAGS='flags of berth run'] [ONCE=1]
# Without --workspace, `cargo run` could pick other features than `build` did, and build the AWS SDK again.
demo: tools build
	@target=$$($(CARGO) metadata --format-version 1 --no-deps | \
		$(PYTHON) -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])') && \
	exec "$$target/debug/berth-demo" --manifests "$(or $(MANIFESTS),deploy/examples)" \
		$(if $(POLICY),--policy "$(POLICY)") $(if $(filter-out 0,$(ONCE)),--once) -- $(FLAGS)

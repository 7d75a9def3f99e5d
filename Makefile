CARGO ?= cargo
PYTHON ?= python3
BERTH_TOOLS ?= $(CURDIR)/.tools
override BERTH_TOOLS := $(abspath $(BERTH_TOOLS))
export BERTH_TOOLS

BIN := $(BERTH_TOOLS)/bin
POLICIES := --manifest-path policies/Cargo.toml
SOURCES = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
TYPED_PYTHON = $(call SOURCES,'tests/*.py' 'deploy/*.py')
TARGET_DIRECTORY = $(CARGO) metadata --format-version 1 --no-deps | \
	$(PYTHON) -c 'import json, sys; print(json.load(sys.stdin)["target_directory"])'
DENY = for manifest in Cargo.toml policies/Cargo.toml; do \
	"$(BIN)/cargo-deny" --locked --manifest-path $$manifest check --config deny.toml $(1) || exit; done

.PHONY: build tools rust-tools lint lint-templates audit test soak bench demo manifests release dist image committed test-release

build: rust-tools
	$(CARGO) build --locked --workspace

tools: rust-tools
	@$(PYTHON) tests/testbed/install.py

rust-tools:
	@test -d "$$(rustc --print target-libdir --target wasm32-unknown-unknown)" || rustup target add wasm32-unknown-unknown
	@cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
	@cargo clippy --version >/dev/null 2>&1 || rustup component add clippy

lint: tools lint-templates
	$(CARGO) fmt --all --check
	$(CARGO) fmt $(POLICIES) --all --check
	"$(BIN)/ruff" check --no-cache --line-length 120 $(call SOURCES,'*.py')
	"$(BIN)/ruff" format --no-cache --line-length 120 --check $(call SOURCES,'*.py')
	"$(BIN)/mypy" --strict --cache-dir "$(BERTH_TOOLS)/mypy-cache" $(TYPED_PYTHON)
	"$(BIN)/shellcheck" .ci/run $(call SOURCES,'*.sh')
	"$(BIN)/actionlint" -shellcheck "$(BIN)/shellcheck" $(call SOURCES,'.github/workflows/*')
	"$(BIN)/helm" lint --quiet --strict --set image.repository=berth deploy/chart
	$(call DENY,licenses bans sources)
	$(CARGO) clippy $(POLICIES) --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

# The Python and JavaScript templates are checked in a copy, against bindings generated from the WIT.
lint-templates: export PATH := $(BIN):$(PATH)
lint-templates: COPY := $(BERTH_TOOLS)/npm/templates
lint-templates: tools
	rm -rf "$(COPY)" && cp -R policies/templates "$(COPY)"
	"$(BIN)/componentize-py" --quiet --wit-path wit --world policy bindings "$(COPY)/bindings"
	MYPYPATH="$(COPY)/bindings" "$(BIN)/mypy" --strict --follow-imports silent --cache-dir "$(COPY)/cache" \
		policies/templates/python/*.py
	"$(BIN)/biome" ci --colors off --error-on-warnings --line-width 120 --indent-style space policies/templates/js/*.js
	"$(BIN)/jco" guest-types wit --out-dir "$(COPY)/js/types" --quiet
	"$(BIN)/tsc" --project "$(COPY)/js/jsconfig.json"

# This one needs the internet.
audit: tools
	$(call DENY,advisories)

# The end-to-end tests mostly wait, so more of them run at once than a small machine has cores.
test: export RUST_TEST_THREADS ?= 4
test: tools
	$(CARGO) test $(POLICIES) --locked --workspace
	$(CARGO) test --locked --workspace --no-fail-fast

# make soak [SEEDS=FROM..TO], or SEEDS=N to replay one seed aloud. Only the crates that it spends its time in are optimised.
SEEDS ?= 0..2000
HOT := berth-aws berth-cluster berth-controller berth-core berth-simulator
soak: rust-tools
	SEEDS=$(SEEDS) $(CARGO) test $(foreach crate,$(HOT),--config profile.dev.package.$(crate).opt-level=1) \
		--locked --workspace --test simulation -- --nocapture seeds::every_promise

# make bench [FLAGS='--stages changes,planning']; FLAGS=--help lists the rest.
bench: tools
	$(CARGO) build --locked --release --workspace --bins
	@exec "$$($(TARGET_DIRECTORY))/release/berth-bench" $(FLAGS)

# make demo [MANIFESTS=path] [POLICY=ref] [FLAGS='flags of berth run'] [ONCE=1]
# Without --workspace, `cargo run` could pick other features than `build` did, and build the AWS SDK again.
demo: tools build
	@exec "$$($(TARGET_DIRECTORY))/debug/berth-demo" --manifests "$(or $(MANIFESTS),deploy/examples)" \
		$(if $(POLICY),--policy "$(POLICY)") $(if $(filter-out 0,$(ONCE)),--once) -- $(FLAGS)

manifests: tools build
	deploy/render.sh "$$($(TARGET_DIRECTORY))/debug/berth" "$(BIN)/helm" deploy

# Even if empty, RUSTFLAGS beats .cargo/config.toml. `cargo install --git` ignores that file, so both build the same.
RELEASE_CARGO = RUSTFLAGS="$(RUSTFLAGS)" $(CARGO)
PACKED = $(or $(BINARY),$$($(TARGET_DIRECTORY))/release/berth)
DIST ?= dist

release: rust-tools
	$(RELEASE_CARGO) build --locked --release --package berth-controller

# make dist [BINARY=path] [DIST=folder]
dist: $(if $(BINARY),,release)
	$(PYTHON) -B deploy/release/archive.py "$(PACKED)" "$(DIST)"

# make image [BINARY=path] [DIST=folder] [CA_BUNDLE=file] [PUSH=REGISTRY/REPOSITORY:TAG]
image: $(if $(BINARY),,release) $(if $(PUSH),$(BIN)/crane)
	$(PYTHON) -B deploy/release/image.py "$(PACKED)" "$(DIST)/image" $(if $(CA_BUNDLE),--authorities "$(CA_BUNDLE)")
	$(if $(PUSH),"$(BIN)/crane" push "$(DIST)/image" "$(PUSH)")

$(BIN)/crane:
	$(MAKE) tools

# `cargo install` takes what the checkout has built for its own, so the two must not differ.
committed:
	@test -z "$$(git status --porcelain)" || { echo "Commit or stash your changes first." >&2; exit 1; }

# The tests of the archive and the image, on the release build and on what `cargo install` makes of the last commit.
test-release: committed tools dist image
	$(RELEASE_CARGO) install --locked --force --git "file://$(CURDIR)" --rev "$$(git rev-parse HEAD)" \
		--target-dir "$$($(TARGET_DIRECTORY))" --root "$(BERTH_TOOLS)/installed" berth-controller
	BERTH_TEST_DIST="$(abspath $(DIST))" BERTH_TEST_INSTALLED="$(BERTH_TOOLS)/installed/bin/berth" \
		$(CARGO) test --locked --workspace --test install release::

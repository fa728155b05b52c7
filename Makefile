# Every target installs what it needs; see scripts/.
CARGO := scripts/with-rust cargo
TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
DEBUG := $(TARGET_DIR)/debug/infill
RELEASE := $(TARGET_DIR)/release/infill
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST_NAME := infill-$(VERSION)-$(shell uname -m)-$(shell uname -s | tr A-Z a-z)
DIST_DIR := $(TARGET_DIR)/dist
DIST := $(DIST_DIR)/$(DIST_NAME)
WHEELS := $(TARGET_DIR)/wheels
# On Linux the binary is linked against glibc 2.28, so that it runs on any system from 2018 on.
WHEEL_FLAGS := $(if $(filter Linux,$(shell uname -s)),--zig --compatibility manylinux_2_28)
# Each start of dbt takes seconds, and these tests start it some 150 times, so `make test-long` runs them.
LONG_TESTS := dbt::code_versions:: dbt::environment:: dbt::on_postgres:: dbt::restating:: dbt::scans:: dbt::surroundings:: \
	dbt::week:: outside::dbt::ten_nights staging::dbt::on_duckdb staging::dbt::what_could_reach

.PHONY: demo build release test test-rust test-long test-postgres test-pgbouncer test-browser lint wheel dist check-installs check-downloads fuzz bench bench-engine bench-dbt bench-server bench-dashboard screenshot gallery

demo: build
	"$(DEBUG)" demo

build:
	$(CARGO) build --locked

release:
	$(CARGO) build --locked --release

LICENSE-THIRD-PARTY: Cargo.lock scripts/third_party_licences.py
	scripts/with-rust python3 scripts/third_party_licences.py > $@.draft && mv $@.draft $@

wheel: LICENSE-THIRD-PARTY
	rm -f "$(WHEELS)"/*.whl
	scripts/with-rust scripts/with-packaging maturin build --locked --release $(WHEEL_FLAGS) --out "$(WHEELS)"

# The archive takes its binary from the wheel, so that both run on the same systems.
dist: wheel
	rm -rf "$(DIST_DIR)" && mkdir -p "$(DIST)/completions"
	python3 -m zipfile --extract "$(WHEELS)"/*.whl "$(DIST_DIR)/wheel"
	install "$(DIST_DIR)"/wheel/*.data/scripts/infill "$(DIST)" && rm -r "$(DIST_DIR)/wheel"
	cp -R README.md CHANGELOG.md SECURITY.md LICENSE-* docs deploy "$(DIST)"
	git archive HEAD examples | tar -x -C "$(DIST)"
	for shell in bash zsh fish; do "$(DIST)/infill" completions $$shell > "$(DIST)/completions/infill.$$shell"; done
	tar -czf "$(DIST).tar.gz" -C "$(DIST_DIR)" "$(DIST_NAME)" && rm -r "$(DIST)"
	cp "$(WHEELS)"/*.whl "$(DIST_DIR)"
	cd "$(DIST_DIR)" && shasum --algorithm 256 *.tar.gz *.whl > SHA256SUMS

check-installs: check-downloads
	scripts/with-rust scripts/check-cargo-installs $(INSTALL_FLAGS)

check-downloads: dist
	scripts/with-python scripts/with-packaging scripts/check-downloads "$(DIST_DIR)"

test: test-rust test-postgres test-browser

test-rust:
	scripts/with-servers scripts/with-python $(CARGO) test --locked --workspace -- --include-ignored --test-threads 4 \
		$(addprefix --skip ,$(LONG_TESTS))

test-long:
	scripts/with-servers scripts/with-python $(CARGO) test --locked --workspace --test it -- --include-ignored --test-threads 4 $(LONG_TESTS)

# The same tests of the engine again, but for those that never open a store or that choose their own.
test-postgres test-pgbouncer:
	INFILL_TEST_STORE=$(subst test-,,$@) scripts/with-servers $(CARGO) test --locked --workspace --test it -- --test-threads 4 \
		$(addprefix --skip ,bad_input:: compatibility:: faults:: init:: input_limits:: kubernetes:: manual:: terminal:: weather::)

# The tests' own build of the binary is used, since one with other features would rebuild its libraries.
test-browser:
	$(CARGO) test --locked --workspace --test it --no-run
	INFILL="$(DEBUG)" scripts/with-python scripts/with-browser playwright test

lint:
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --all-targets --no-default-features --features engine -- -D warnings
	$(CARGO) clippy --locked --lib --no-default-features --features hydrate --target wasm32-unknown-unknown -- -D warnings
	scripts/lint-shell
	scripts/lint-deploy
	scripts/lint-workflows
	scripts/with-python scripts/lint-python
	scripts/with-node eslint --max-warnings 0 .
	scripts/with-node tsc
	scripts/with-node prettier --check . ../style

fuzz:
	scripts/with-rust scripts/fuzz 600 selection configuration output

bench:
	scripts/with-servers scripts/with-dagster $(CARGO) bench --locked --bench engine -- throughput dagster growth breadth recovery

bench-engine:
	scripts/with-servers $(CARGO) bench --locked --no-default-features --features engine --bench engine -- planning cancel fleet staging

bench-dbt:
	scripts/with-servers scripts/with-python $(CARGO) bench --locked --bench engine -- dbt

bench-server:
	$(CARGO) bench --locked --bench engine -- streams limits tenants

bench-dashboard: release
	INFILL="$(RELEASE)" scripts/with-browser playwright test --config tools/playwright.config.ts benchmark

screenshot: build
	INFILL="$(DEBUG)" scripts/with-browser playwright test --config tools/playwright.config.ts screenshot

gallery: build
	INFILL="$(DEBUG)" GALLERY="$(TARGET_DIR)/gallery" scripts/with-browser playwright test --config tools/playwright.config.ts gallery

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
TOOLS := $(TARGET)/tools
PYTHON := $(TOOLS)/test/bin/python
# The last release, whose public API must keep working.
RELEASED := 5eb658ecabf7c43c090748738c1cf3fe58a0a239
# Most tests wait on servers and timers, so more of them run at once than a small machine has cores.
TEST_THREADS ?= 6
# What the tests add to the features. A build without it would compile the AWS SDK a second time.
TEST_FEATURES := tokio/test-util
export RIFFLE := $(TARGET)/debug/riffle
export RIFFLE_TOOLS := $(TOOLS)

.PHONY: demo dist invoke packages test test-writers simulate chaos e2e check-aws check-deploy check-api check-install bench bench-refusals bench-size fuzz lint
.PHONY: lint-tools debug-build test-build function

## Mirrors two nights and loads three sample files, with an embedded S3 and DynamoDB. Needs Rust and a C compiler.
demo: debug-build
	cargo run --locked --quiet --example demo -- $(RIFFLE)

## Builds the command, the function and a template for it into target/dist. ARM64=1 is for an arm64 function. Also needs Python.
dist: $(TOOLS)/sam/installed
	cargo build --locked --release --bin riffle
	PATH="$(TOOLS)/sam/bin:$$PATH" cargo lambda build --locked --release --bin riffle-lambda $(if $(ARM64),--arm64)
	rm -rf $(TARGET)/dist
	python3 tools/dist.py $(TARGET)/dist --command $(TARGET)/release/riffle --function $(TARGET)/lambda/riffle-lambda/bootstrap

## Runs sam local invoke with EVENT against riffle local. Also needs Python and Docker. DESKTOP=1 is for Docker Desktop on Linux.
invoke: debug-build function $(TOOLS)/test/installed
	$(PYTHON) tools/invoke.py $(or $(EVENT),events/messages.json) $(if $(DESKTOP),--desktop)

## Builds the readers and writers as a wheel and an npm tarball, in target/packages. Needs Python and npm.
packages: $(TOOLS)/test/installed
	$(PYTHON) readers/make_packages.py $(TARGET)/packages

## Unit, property and integration tests, and those of the readers and of file formats. Also needs Python and Node.
test: $(TOOLS)/test/installed
	cargo test --locked -- --test-threads $(TEST_THREADS)
	node --test readers/tests/*.test.mjs
	$(PYTHON) -m pytest --numprocesses 3 --dist loadgroup readers/tests tests/formats --ignore tests/formats/writers

## Loads what Postgres, MariaDB and Spark write. Also needs Python, micromamba, and MariaDB's server on the PATH.
test-writers: test-build $(TOOLS)/writers/installed $(TOOLS)/servers/installed
	PATH="$(TOOLS)/servers/bin:$$PATH:/usr/sbin" JAVA_HOME=$(TOOLS)/servers/lib/jvm \
	    $(TOOLS)/writers/bin/python -m pytest tests/formats/writers

## The simulation, with 10,000 new seeds or SEEDS. SEED replays one, and prints its trace.
simulate:
	SEED=$(SEED) SEEDS=$(or $(SEEDS),10000) FIRST_SEED=$(or $(FIRST_SEED),$(shell date +%s)00000) \
	    cargo test --locked --lib simulation::tests::$(if $(SEED),the_guarantees) -- --nocapture

## The fault tests on real servers, with many more seeds than in `make test`.
chaos:
	CHAOS_SEEDS=$(or $(SEEDS),100) cargo test --locked --test integration chaos -- --nocapture

## Builds and deploys with SAM against an emulator, and runs sam local invoke. Also needs Docker.
e2e: test-build $(TOOLS)/test/installed $(TOOLS)/sam/installed $(TOOLS)/ministack/installed $(TOOLS)/awscli/installed
	$(PYTHON) -m pytest tests/e2e

## Loads files in a throwaway stack in your AWS account ACCOUNT and REGION. RELEASE is a release's folder, to build nothing.
check-aws: $(TOOLS)/test/installed $(if $(and $(ACCOUNT),$(REGION)),$(if $(RELEASE),,dist))
	$(if $(and $(ACCOUNT),$(REGION)),,$(error name the account and the region: make check-aws ACCOUNT=123456789012 REGION=us-east-1))
	$(PYTHON) tools/check_aws.py $(or $(RELEASE),$(TARGET)/dist) $(PARAMETERS) --account $(ACCOUNT) --region $(REGION) $(if $(YES),--yes)

## Runs checkov, and deploys the Terraform and CDK examples to an emulator. Needs Python, Node and micromamba, but no Rust.
check-deploy: $(TOOLS)/test/installed $(TOOLS)/ministack/installed $(TOOLS)/checkov/installed $(TOOLS)/cdk/installed $(TOOLS)/tofu/installed
	$(PYTHON) tools/check_deploy.py

## Compares the library's public API with that of the release. Also needs git.
check-api: $(TOOLS)/semver/installed
	PATH="$(TOOLS)/semver/bin:$$PATH" tools/check-api $(TARGET) $(RELEASED) fuzz,$(TEST_FEATURES)

## Installs the packaged crate and the last commit, and loads a file with each. Also needs Python and git.
check-install: $(TOOLS)/test/installed
	$(PYTHON) tools/check_install.py $(TARGET) $(TEST_FEATURES)

## Riffle beside other loaders, on a model table. BENCH takes the options of bench/run.py.
bench: $(TOOLS)/bench/installed
	cargo build --locked --release --bins --example sdk_loop
	PYTHONPATH=tools $(TOOLS)/bench/bin/python bench/run.py $(TARGET)/release --charts $(TARGET) $(BENCH)

## The time and memory in which hostile files are refused.
bench-refusals: $(TOOLS)/test/installed
	cargo build --locked --release --bin riffle
	RIFFLE=$(TARGET)/release/riffle PYTHONPATH=tools $(PYTHON) bench/refusals.py

## The size of the function, zipped.
bench-size:
	cargo build --locked --release --no-default-features --bin riffle-lambda
	python3 -m zipfile --create $(TARGET)/function.zip $(TARGET)/release/riffle-lambda
	wc -c $(TARGET)/function.zip

## Searches each of the project's own parsers for SECONDS. A finding lands in fuzz/inputs, where `make test` replays it.
fuzz:
	RUSTC_WORKSPACE_WRAPPER=$(abspath fuzz/instrument) cargo build --locked --features fuzz --example fuzz
	for parser in numbers templates expressions spill stored; do \
	    mkdir -p $(TARGET)/corpus/$$parser && \
	    FUZZ_PARSER=$$parser $(TARGET)/debug/examples/fuzz $(TARGET)/corpus/$$parser fuzz/inputs/$$parser \
	        -artifact_prefix=fuzz/inputs/$$parser/ -max_total_time=$(or $(SECONDS),60) -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 || exit; \
	done

## Formatters, linters, type checkers and licences. Also needs micromamba.
lint: lint-tools
	cargo fmt --check
	cargo clippy --locked --all-targets --features fuzz -- -D warnings
	cargo clippy --locked --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib --features fuzz,$(TEST_FEATURES)
	$(PYTHON) tools/check_licences.py
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	micromamba run --prefix $(TOOLS)/js eslint --config readers/tests/eslint.config.mjs readers
	micromamba run --prefix $(TOOLS)/js tsc --project readers/tests/tsconfig.json
	tools/offline-sam validate --lint
	micromamba run --prefix $(TOOLS)/workflows actionlint

lint-tools: $(TOOLS)/test/installed $(TOOLS)/sam/installed $(TOOLS)/js/installed $(TOOLS)/workflows/installed

debug-build:
	cargo build --locked --features $(TEST_FEATURES) --bin riffle

# The command as `make test` builds it, so that later suites need not build it again.
test-build:
	cargo build --locked --features $(TEST_FEATURES) --bin riffle --profile test

function: $(TOOLS)/sam/installed
	tools/offline-sam build

$(TOOLS)/js/installed:
	micromamba create --yes --quiet --prefix $(@D) --channel conda-forge eslint=9 typescript=5
	touch $@

$(TOOLS)/workflows/installed:
	micromamba create --yes --quiet --prefix $(@D) --channel conda-forge actionlint shellcheck
	touch $@

$(TOOLS)/tofu/installed:
	micromamba create --yes --quiet --prefix $(@D) --channel conda-forge opentofu=1.11 terraform-provider-aws=6
	touch $@

$(TOOLS)/servers/installed:
	micromamba create --yes --quiet --prefix $(@D) --channel conda-forge postgresql=17 openjdk=17
	touch $@

# Unoptimised, as building it takes far longer than running it. Its own debug profile would optimise every dependency.
$(TOOLS)/semver/installed:
	cargo install --locked --quiet --debug --root $(@D) cargo-semver-checks@0.51.0 \
	    --config profile.dev.debug=0 --config 'profile.dev.package."*".opt-level=0'
	touch $@

# Each set of Python tools has an environment of its own, as their requirements conflict.
$(TOOLS)/%/installed: tools/%.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

# The programs that hack/servers.sh fetches.
SERVERS := $(CURDIR)/bin/servers

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^##@/ {printf "\n%s\n", substr($$0, 5)} /^[a-z0-9-]+:.*## / {printf "  %-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

##@ Try it

.PHONY: build
build: ## Build bin/weir, and the links that make it `kubectl weir`
	go build -o bin/weir ./cmd/weir
	ln -sf weir bin/kubectl-weir
	ln -sf weir bin/kubectl_complete-weir

define RUN_HINT

In another terminal, see 200 turn into 429:

  for i in 1 2 3 4 5; do curl -s -o /dev/null -w '%{http_code}\n' 127.0.0.1:8080/v1/check -d '{"method": "POST", "path": "/posts", "ip": "203.0.113.5"}'; done

endef

.PHONY: run
run: build ## Run an enforcer on the sample policies, counting in memory (needs only Go)
	$(info $(RUN_HINT))
	bin/weir enforcer --policies config/samples

.PHONY: demo
demo: servers build ## Run an API server, Redis, the controller and two enforcers to play with
	go build -o bin/demo ./hack/demo
	bin/demo

##@ Develop

.PHONY: servers
servers: ## Put Redis, the API server, the gateways and the libraries for Python and Node into bin/servers
	@hack/servers.sh
	@hack/libraries.sh

PACKAGES ?= ./...

# The property tests start from this seed.
SEED ?= 1
export WEIR_TEST_SEED := $(SEED)

# The test cache cannot see the servers or the weir command, hence -count.
.PHONY: test
test: servers build ## Run the tests with the race detector (PACKAGES=./... SEED=1)
	go test -race -count=1 -timeout=30m $(PACKAGES)

# The tag leaves out the files that start an API server. These packages start one
# in every test, run the whole command, or wait for real failovers and timeouts.
SLOW_PACKAGES := config/samples|internal/testenv.*|test/.*|enforcer/store/redisstore|internal/frontend

.PHONY: test-quick
test-quick: servers ## Run the tests that need no API server and wait out no faults, without the race detector
	go test -tags=quick -count=1 $$(go list -tags=quick $(PACKAGES) | grep -vE '/($(SLOW_PACKAGES))$$')

.PHONY: test-random
test-random: ## Run `make test` with a random SEED, and print it
	@seed=$$((RANDOM * 32768 + RANDOM + 1)); echo "SEED=$$seed"; \
		$(MAKE) --no-print-directory test SEED=$$seed || { echo "To repeat this run: make test SEED=$$seed" >&2; exit 1; }

.PHONY: test-spellings
test-spellings: ## Hold the readings of a path against Tomcat (Debian's, or CATALINA_HOME), Node and Go's mux
	@hack/servers.sh node
	go test -tags=spellings -count=1 -v ./test/spellings

.PHONY: e2e
e2e: ## Install Weir on a throw-away cluster (as root), or on E2E_CONTEXT with IMG, and test it
	hack/e2e.sh $(if $(E2E_CONTEXT),'$(E2E_CONTEXT)' '$(IMG)')

.PHONY: bench-scale
bench-scale: servers ## Measure the control plane with 10,000 policies in 1,000 namespaces (Linux)
	go test ./test/cluster -run='^$$' -v -bench=Scale -benchtime=1x -timeout=30m

.PHONY: bench-faults
bench-faults: servers ## Measure the answers while Redis is frozen or dead
	go test ./test/faults -run='^$$' -bench=Outage -benchtime=5x

.PHONY: bench-tenants
bench-tenants: servers ## Measure a namespace's latency while its neighbour floods Redis
	go test ./test/faults -run='^$$' -bench=Neighbour -benchtime=1x

.PHONY: overload
overload: servers ## Run the overload tests at full size: ten million identities
	go test ./test/faults -v -parallel=1 -timeout=1h -run='Flood|Saturation' -identities=10000000 -overload=20s

SOAKTIME ?= 20m

.PHONY: soak
soak: servers ## Run a steady load while policies churn, and check that memory is flat (SOAKTIME=20m)
	go test ./test/faults -v -timeout=0 -run=Soak -soak=$(SOAKTIME)

FUZZTIME ?= 1m

.PHONY: fuzz
fuzz: servers ## Run every fuzz test in turn (FUZZTIME=1m each)
	@grep -rEo --include='*_test.go' --exclude-dir=bin '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ name; do \
		(set -x; go test "$${file%/*}" -run='^$$' -fuzz="^$$name$$" -fuzztime=$(FUZZTIME)); \
	done

.PHONY: bench
bench: servers ## Measure speed (BENCHFLAGS=-h lists the options)
	go run ./hack/bench $(BENCHFLAGS)

# A cache shared with another checkout would report that one's paths, which no exclusion matches.
.PHONY: lint
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: lint-scripts ## Lint the Go, the Python and the JavaScript
	@hack/servers.sh golangci-lint
	$(SERVERS)/golangci-lint run $(PACKAGES)

FILES := git ls-files --cached --others --exclude-standard

.PHONY: lint-scripts
lint-scripts: export PATH := $(CURDIR)/bin/venv/bin:$(CURDIR)/node_modules/.bin:$(SERVERS):$(PATH)
lint-scripts: ## Lint and type-check the Python and the JavaScript alone
	@hack/libraries.sh
	$(FILES) '*.py' | xargs -r ruff check --config hack/tools/ruff.toml
	$(FILES) '*.py' | xargs -r ruff format --config hack/tools/ruff.toml --diff
	$(FILES) '*.py' | xargs -r mypy --strict --explicit-package-bases --cache-dir bin/mypy-cache
	$(FILES) '*.js' '*.[cm]js' | xargs -r oxlint --deny-warnings --deny suspicious
	$(FILES) '*.js' '*.[cm]js' | xargs -r tsc --noEmit --checkJs --strict --skipLibCheck --module nodenext --types node

bin/controller-gen: hack/tools/go.mod
	go build -C hack/tools -o $(CURDIR)/$@ sigs.k8s.io/controller-tools/cmd/controller-gen
	@touch $@

.PHONY: generate
generate: bin/controller-gen ## Rewrite the generated files
	bin/controller-gen object crd paths=./api/... output:crd:dir=config/crd/bases
	rm -rf internal/crd/bases && cp -R config/crd/bases internal/crd/bases
	go run ./hack/schemas config/schemas
	bin/controller-gen rbac:roleName=weir-controller paths=./controllers/... output:rbac:dir=charts/weir/files
	rm -rf charts/weir/files/crds && cp -R config/crd/bases charts/weir/files/crds
	go run ./cmd/weir enforcer --help | sed -n 's/^      --\([a-z-]*\).*/\1/p' >charts/weir/files/enforcer-flags.txt
	@hack/servers.sh helm
	hack/render.sh
	go run ./hack/algorithms >docs/algorithms.svg

CHECKSUMS := git ls-files -z --cached --others --exclude-standard | sort -z | xargs -0 cksum

.PHONY: verify
verify: ## Fail if a generated file or go.mod is out of date
	@before=$$($(CHECKSUMS)); $(MAKE) --no-print-directory generate; \
		diff <(echo "$$before") <($(CHECKSUMS)) || { echo 'These files were out of date, and are now regenerated.' >&2; exit 1; }
	go mod tidy -diff
	go mod tidy -C hack/tools -diff

##@ Deploy, to kubectl's current context

# The manifests name DEFAULT_IMG.
DEFAULT_IMG := localhost/weir:dev
IMG ?= $(DEFAULT_IMG)
CONTAINER_TOOL ?= docker
KUBECTL ?= kubectl
KUSTOMIZATION ?= config/default

.PHONY: image
image: ## Build the image IMG with CONTAINER_TOOL
	$(CONTAINER_TOOL) build --tag $(IMG) .

.PHONY: install
install: ## Install or upgrade the CRDs alone
	$(KUBECTL) apply --kustomize config/crd

.PHONY: deploy
deploy: ## Install or upgrade everything, running IMG
	$(KUBECTL) kustomize $(KUSTOMIZATION) | sed 's|image: $(DEFAULT_IMG)$$|image: $(IMG)|' | $(KUBECTL) apply --filename -

.PHONY: undeploy
undeploy: ## Remove Weir, but keep the policies, the Secret and the counters
	@# The pods go first: the controller needs its rights to end each policy's Ready.
	$(KUBECTL) delete deployments weir-controller weir-enforcer --namespace weir-system --cascade=foreground --ignore-not-found
	$(KUBECTL) delete --kustomize $(KUSTOMIZATION) --selector app.kubernetes.io/name=weir --ignore-not-found

.PHONY: uninstall
uninstall: ## Delete the CRDs, and with them every policy
	$(KUBECTL) delete --kustomize config/crd --ignore-not-found

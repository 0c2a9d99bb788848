# `make help` lists the targets. Each topic adds its own in hack/make/<topic>.mk.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

# With no tag to go by, the version names the commit. It is read once, so an edit during a build cannot change it.
ifndef VERSION
VERSION := $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || \
	echo v0.1.0-dev$$(git describe --always --exclude '*' --dirty 2>/dev/null | sed 's/^/.g/'))
endif
IMG ?= localhost/warren:$(VERSION)

# $(call tool,NAME) is the path of a tool, installed on first use.
tool = "$$(hack/toolbox/get $(1))"

# Topics add to these: targets that write generated files, and test suites that sit behind a build tag.
GENERATORS :=
SUITES :=
# Most suites spend their time waiting, and run two at a time. These need the machine to themselves.
LONE_SUITES :=

include $(sort $(wildcard hack/make/*.mk))

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-22s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the programs into bin/
	go build -ldflags '-X github.com/warren-mq/warren/internal/build.version=$(VERSION)' -o bin/ ./cmd/...

.PHONY: test
test: ## Run the unit and integration tests with the race detector
	@hack/toolbox/get kube-apiserver helm >/dev/null
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -count 1 -timeout 20m $(TESTFLAGS) ./...
	go -C hack/tools test -count 1 ./...

.PHONY: suites
suites: ## Run the suites that need more than Go (foreign clients, RabbitMQ, a browser, root)
	$(MAKE) --jobs 2 --output-sync $(SUITES)
	$(MAKE) $(LONE_SUITES)

# Every build tag that names a suite, so that no file escapes the linter.
TAGS = $(shell grep -rhE --include '*.go' '^//go:build [a-z0-9]+$$' . | cut -d ' ' -f 2 | sort -u | \
	grep -vxE "ignore|race|unix|$$(go tool dist list | tr '/\n' '||')" | paste -sd , -)

.PHONY: lint
# The linter finds cached results by a file's content, but they hold its path. Results from another
# checkout would be filtered by that one's files, so each folder has a cache of its own.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache-$(firstword $(shell pwd | cksum))
lint: ## Run golangci-lint and go vet on all code, tests included
	GOGC=200 $(call tool,golangci-lint) run --build-tags '$(RELEASE_TAGS),$(TAGS)' ./...
	go vet -tags '$(RELEASE_TAGS),$(TAGS)' ./...
	go -C hack/tools vet ./...

.PHONY: generate generate-api
generate: generate-api ## Rewrite every generated file
	@$(if $(GENERATORS),$(MAKE) $(GENERATORS))

generate-api:
	$(call tool,controller-gen) object crd:allowDangerousTypes=true rbac:roleName=warren-operator paths=./api/... $(if $(wildcard controllers),paths=./controllers/...) \
		output:crd:artifacts:config=config/crd/bases output:rbac:artifacts:config=config/rbac

.PHONY: clean
clean: ## Delete bin/ and dist/
	rm -rf bin dist

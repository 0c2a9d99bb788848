ARCH ?= $(shell go env GOARCH)
KUBECTL ?= $(or $(shell command -v kubectl),$(call tool,kubectl))

# Google's storage library then leaves out 150 packages, which serve only its gRPC transport.
RELEASE_TAGS := disable_grpc_modules
# Static, and the same from any folder.
release-build = CGO_ENABLED=0 go build -trimpath -tags $(RELEASE_TAGS) -ldflags '-s -w -X github.com/warren-mq/warren/internal/build.version=$(VERSION)'
# The broker is optimised by a profile. It is not default.pgo, or every test and check would compile the libraries once more.
release-broker = $(release-build) -pgo cmd/warren/cpu.pgo

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

.PHONY: image-root image-archive docker-build installer chart binaries dist deploy undeploy

# The image's files. The Dockerfile runs this target too, so the two images cannot differ.
image-root:
	rm -rf dist/root
	GOOS=linux GOARCH=$(ARCH) $(release-broker) -o dist/root/ ./cmd/warren
	GOOS=linux GOARCH=$(ARCH) $(release-build) -o dist/root/ ./cmd/warren-operator ./cmd/warren-shovel ./cmd/warren-backup

image-archive: image-root ## Write the image IMG to dist/image.tar, with no Docker
	go -C hack/tools run ./image -name '$(IMG)' -arch $(ARCH) -root '$(CURDIR)/dist/root' -out '$(CURDIR)/dist/image.tar'
	@rm -rf dist/root

docker-build: ## Build the same image with Docker
	docker build --build-arg VERSION=$(VERSION) --tag '$(IMG)' .

installer: ## Write dist/install.yaml: the CRDs, and the operator running IMG in warren-system
	@rm -rf dist/overlay && mkdir -p dist/overlay
	kustomize=$(call tool,kustomize) && cd dist/overlay && "$$kustomize" create --resources ../../config/default && \
		"$$kustomize" edit set image 'warren=$(IMG)' && "$$kustomize" build --output ../install.yaml
	@rm -rf dist/overlay

chart: ## Write the Helm chart, with IMG as its image, to dist/
	@rm -rf dist/chart dist/warren-*.tgz && mkdir -p dist && cp -R config/chart dist/chart
	sed 's|^image: .*|image: "$(IMG)"|' config/chart/values.yaml >dist/chart/values.yaml
	$(call tool,helm) package dist/chart --version $(VERSION:v%=%) --app-version $(VERSION) --destination dist
	@rm -rf dist/chart

# The servers are for Linux; the plugin is for every platform.
binaries:
	@rm -rf dist/warren_*
	@for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; name=warren_$(VERSION)_$${os}_$$arch; \
		programs=./cmd/kubectl-warren; [[ $$os != linux ]] || programs=./cmd/...; \
		echo "building dist/$$name.tar.gz"; \
		GOOS=$$os GOARCH=$$arch $(release-build) -o dist/$$name/ $$programs; \
		[[ $$os != linux ]] || GOOS=$$os GOARCH=$$arch $(release-broker) -o dist/$$name/ ./cmd/warren; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done

dist: binaries image-archive installer chart ## Write a whole release to dist/: binaries, image, installer and chart
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) warren_*.tar.gz image.tar install.yaml warren-*.tgz >SHA256SUMS

deploy: installer ## Install or upgrade Warren, running IMG, in kubectl's current cluster
	$(KUBECTL) apply --server-side --force-conflicts --filename dist/install.yaml
	$(KUBECTL) rollout status --namespace warren-system deployment/warren-operator --timeout 5m

# Brokers go first, so that deleting the topology touches no data, and the operator last, to release finalizers.
# The CRDs stay until it has: an operator that is starting cannot work with one of them missing.
undeploy: ## Delete Warren and all its resources from kubectl's current cluster; Brokers keep their volumes by default
	if [[ -n $$($(KUBECTL) get crd brokers.messaging.warren.dev --ignore-not-found --output name) ]]; then \
		$(KUBECTL) delete brokers.messaging.warren.dev --all --all-namespaces; \
		$(KUBECTL) delete warren --all --all-namespaces; \
	fi
	$(KUBECTL) delete --ignore-not-found --kustomize config/crd
	$(KUBECTL) delete --ignore-not-found --kustomize config/default

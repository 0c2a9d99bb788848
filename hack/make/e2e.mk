# The rolling upgrade goes from IMG to NEXT_IMG, a broker of another version.
NEXT_IMG ?= $(IMG)-next
# The upgrade of the operator goes from FIRST_IMG, the first release, to IMG.
FIRST_IMG ?= $(IMG)-first

.PHONY: e2e next-image-archive first-image-archive
e2e: $(if $(E2E_CONTEXT),,image-archive next-image-archive first-image-archive) ## Test the image and installer on a real kubelet (as root), or on your cluster with E2E_CONTEXT= IMG=
	@hack/toolbox/get kubectl kustomize helm >/dev/null
	$(release-build) -o bin/ ./cmd/...
	CGO_ENABLED=0 go test -trimpath -tags e2e -c -o bin/e2e.test ./test/e2e
	IMG='$(IMG)' NEXT_IMG='$(NEXT_IMG)' FIRST_IMG='$(FIRST_IMG)' VERSION=$(VERSION) hack/cluster/e2e bin/e2e.test -test.v -test.parallel 4 -test.timeout 15m -test.run '$(RUN)'

next-image-archive:
	GOOS=linux GOARCH=$(ARCH) $(subst version=$(VERSION),version=$(VERSION)-next,$(release-build)) -o bin/next/ ./cmd/warren
	go -C hack/tools run ./image -name '$(NEXT_IMG)' -arch $(ARCH) -root '$(CURDIR)/bin/next' -out '$(CURDIR)/bin/next-image.tar'

first-image-archive:
	go run ./hack/firstrelease bin/first
	go -C hack/tools run ./image -name '$(FIRST_IMG)' -arch $(ARCH) -root '$(CURDIR)/bin/first' -out '$(CURDIR)/bin/first-image.tar'

.PHONY: e2e
e2e: $(if $(E2E_CONTEXT),,image-archive) ## Test the image and installer on a real kubelet (as root), or on your cluster with E2E_CONTEXT= IMG=
	@hack/toolbox/get kubectl kustomize helm >/dev/null
	$(release-build) -o bin/ ./cmd/...
	CGO_ENABLED=0 go test -trimpath -tags e2e -c -o bin/e2e.test ./test/e2e
	IMG='$(IMG)' VERSION=$(VERSION) hack/cluster/e2e bin/e2e.test -test.v -test.parallel 4 -test.timeout 15m -test.run '$(RUN)'

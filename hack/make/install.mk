GENERATORS += generate-crd-list generate-chart generate-reference

.PHONY: generate-crd-list generate-chart generate-reference
generate-crd-list:
	kustomize=$(call tool,kustomize) && cd config/crd && "$$kustomize" edit add resource bases/*.yaml 2>/dev/null

# The chart's templates only fill values into the manifests of the kustomize bases.
generate-chart:
	rm -rf config/chart/files
	mkdir -p config/chart/files/crds config/chart/files/rbac
	cp config/crd/bases/*.yaml config/chart/files/crds
	cp config/rbac/{role,operator,users}.yaml config/chart/files/rbac
	cp config/manager/manager.yaml config/default/role_binding.yaml config/chart/files

generate-reference:
	go run ./hack/reference config/crd/bases > docs/reference.md

LONE_SUITES += test-pressure

.PHONY: test-pressure pressure
test-pressure: ## Run hostile workloads under a real memory limit on a small volume, briefly (needs root)
	go test -tags pressure ./test/pressure -count 1 -v -seed $(or $(SEED),1)

pressure: ## The same for 20 minutes, with a fresh seed (ROUNDS=60 SEED=)
	go test -tags pressure ./test/pressure -count 1 -v -timeout 0 -rounds $(or $(ROUNDS),60) -round 20s $(if $(SEED),-seed $(SEED))

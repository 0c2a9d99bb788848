.PHONY: bench
bench: ## Measure Warren beside RabbitMQ (ARGS='rates --duration 2s'; ARGS=list; ARGS=--help)
	set -f; go run ./hack/bench $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-operator)

.PHONY: bench-report
bench-report: ## Put the results of `make bench` into docs/performance.md
	go run ./hack/bench report bin/bench.json

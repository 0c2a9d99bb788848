.PHONY: bench
bench: ## Measure Warren beside its first release, RabbitMQ and NATS (ARGS='rates --duration 2s'; ARGS=list; ARGS=--help)
	set -f; go run ./hack/bench $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-operator bench-handover)

.PHONY: bench-handover
bench-handover: ## Measure a planned handover with 100,000 queues, 5 million ids and 5 million delayed messages
	go test ./test/cluster -timeout 0 -run '^$$' -bench 'HandoverWithTimers/with-queues' -benchtime 10x

.PHONY: pgo
pgo: ## Take the CPU profile that release builds of the broker are optimised by, after a change to the path of a message
	rm -rf bin/profiles
	go run ./hack/bench stock stock-follower rates headers-50 dead-letter amqp091 stream follower --brokers warren --repeats 1 --duration 1s --profile profile
	go tool pprof -proto bin/profiles/*.profile >cmd/warren/cpu.pgo

.PHONY: bench-report
bench-report: ## Put the results of `make bench` into docs/performance.md
	go run ./hack/bench report bin/bench.json

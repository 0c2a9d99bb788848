SUITES += test-external

.PHONY: test-external bench-operator
test-external: ## Apply topology to a real RabbitMQ through an external Broker
	go test -tags rabbitmq -run TestExternal ./controllers/topology

bench-operator: ## Time the operator on 1,000 and 10,000 Queues beside a plain client, and measure its memory
	go run ./hack/bench/operator $(ARGS)

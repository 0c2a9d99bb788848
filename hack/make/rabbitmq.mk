SUITES += test-rabbitmq-harness

.PHONY: test-rabbitmq-harness
test-rabbitmq-harness: ## Check that a real RabbitMQ can be started, killed and cleaned up
	go test -tags rabbitmq ./test/rabbitmq

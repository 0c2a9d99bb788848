SUITES += test-clients test-rabbitmq

.PHONY: test-clients foreign-clients
foreign-clients:
	test/clients/install

test-clients: foreign-clients ## Run the Java client, pika, amqplib, Celery and amqp091-go's own suite against Warren
	go test -count 1 -tags clients -v ./test/clients
	go test -count 1 -tags clients -v ./test/cluster -run UnderStockClients -faults 6

.PHONY: test-rabbitmq
test-rabbitmq: ## Compare Warren with a real RabbitMQ, and check the protocol tests' expectations on it
	go test -count 1 -tags rabbitmq ./test/differential
	go test -count 1 -tags rabbitmq -parallel 8 -skip '^TestWarren' ./test/protocol

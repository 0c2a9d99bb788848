SUITES += test-management

.PHONY: test-management
test-management: ## Check the HTTP API against a real RabbitMQ, and the metrics, alerts and dashboard with Prometheus
	go test -count 1 -tags rabbitmq,monitoring -run 'RabbitMQ|Promtool|Series' ./test/management

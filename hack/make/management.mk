SUITES += test-management

.PHONY: test-management
test-management: foreign-clients ## Check the HTTP API against a real RabbitMQ, rabbit-hole, Nagios and HAProxy, and the metrics, alerts and dashboard with Prometheus
	go test -count 1 -tags rabbitmq,monitoring,clients -run 'RabbitMQ|OwnSuite|Nagios|HAProxy|Promtool|Series' ./test/management

.PHONY: bench-features
bench-features: ## Time policies, definitions, groups, streams and searches over HTTP and through the plugin, at two sizes
	go test -run '^$$' -bench 'Features' -benchtime 3x -timeout 30m ./test/management

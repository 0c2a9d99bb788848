SUITES += test-migrate

.PHONY: test-migrate bench-migrate
test-migrate: ## Move in from a real RabbitMQ while each process is killed in turn, and run docs/migrating.md
	go test -count 1 -tags rabbitmq ./test/migrate/...

bench-migrate: ## Time the move of a backlog of MESSAGES of BODY bytes, beside RabbitMQ's own shovel and a plain consumer
	go test -tags rabbitmq -run '^$$' -bench '/$(CASE)' -benchtime $(or $(MESSAGES),500000)x -timeout 2h ./test/migrate -body-size $(or $(BODY),1024)

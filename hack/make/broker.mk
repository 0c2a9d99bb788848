GENERATORS += generate-methods
SUITES += test-allocations
FUZZTIME ?= 10m

.PHONY: generate-methods
generate-methods:
	go generate ./broker/wire

.PHONY: test-allocations
test-allocations: ## Count allocations per message, which the race detector would distort
	go test -count 1 -run Alloc ./broker/...

.PHONY: fuzz
fuzz: ## Fuzz frames, field tables, whole connections and what members send each other, each for FUZZTIME
	go test ./broker/wire -run '^$$' -fuzz FuzzFrame -fuzztime $(FUZZTIME)
	go test ./broker/wire -run '^$$' -fuzz FuzzTable -fuzztime $(FUZZTIME)
	go test ./broker/amqp -run '^$$' -fuzz FuzzConnection -fuzztime $(FUZZTIME) -fuzzminimizetime 10x
	go test ./broker/session -run '^$$' -fuzz FuzzLayouts -fuzztime $(FUZZTIME)

SUITES += test-store-crashes test-small-disk

.PHONY: test-store-crashes test-power-cuts test-kills test-small-disk fuzz-store

# The simulation has one goroutine, so the race detector would only make it ten times slower.
test-store-crashes: ## Cut the power to the store 500 ways
	go test ./broker/store -run NothingAcknowledged -seeds 500

test-power-cuts: ## Cut the power to the store 10,000 ways, and to a whole broker 500 (about 10 minutes)
	go test ./broker/store -run 'NothingAcknowledged|EverySync' -v -timeout 1h -seeds 10000
	go test ./test/durability -run PowerCuts -v -timeout 1h -seeds 500

test-kills: ## Kill a broker under load 100 times
	go test ./test/durability -run Killed -v -timeout 1h -kills 100

test-small-disk: ## Fill and drain real small file systems (needs root; VOLUME_MIB=128)
	go test -tags smalldisk ./test/durability -count 1 -run RealFileSystem -v -volume $(or $(VOLUME_MIB),128)

fuzz-store: ## Fuzz recovery, check and salvage for five minutes
	go test ./broker/store -run '^$$' -fuzz FuzzFolder -fuzztime 5m -fuzzminimizetime 1s

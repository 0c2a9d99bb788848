LONE_SUITES += test-frozen-disk test-through-follower

.PHONY: test-through-follower
test-through-follower: ## Run the protocol tests through a follower, with handovers at random points
	go test ./test/protocol -count 1 -through-follower -handovers

.PHONY: test-frozen-disk
test-frozen-disk: ## Freeze the file system under a leader (needs root)
	go test -tags frozendisk ./test/cluster -count 1 -parallel 4 -v -run FrozenFileSystem

.PHONY: faults
faults: ## Strike a cluster with 500 faults and check what its clients saw (FAULTS=500 SEED= repeats a run; about two hours)
	test/clients/install
	go test -tags clients ./test/cluster -count 1 -timeout 0 -v -run '^TestFaults$$|UnderStockClients|CatchesABrokerThat$$' -faults $(or $(FAULTS),500) -seed $(or $(SEED),0)

.PHONY: bench-cluster
bench-cluster: ## Measure failover pauses, catching up on 2 GiB, and ten minutes of full load on three nodes
	go test ./test/cluster -timeout 0 -run '^$$' -bench 'Pause|Handover|DropConsumers' -benchtime 20x
	go test ./test/cluster -timeout 0 -run '^$$' -bench 'CatchUp|FullLoad|TransientCopy|ManySessions' -benchtime 1x

.PHONY: soak
soak: ## Run three nodes under mixed traffic and faults, and check that memory, goroutines, files and disk level off (SOAK=30m)
	go test ./test/cluster -timeout 0 -run '^$$' -bench Soak -benchtime 1x -soak $(or $(SOAK),30m)

SUITES += test-docs

.PHONY: test-docs
test-docs: ## Check the commands in the docs against the built programs, and run the tutorial
	go test -count 1 -tags docs -run 'Programs|Tutorial' ./test/docs

SUITES += test-docs

.PHONY: test-docs
test-docs: ## Check the commands in the docs against the built programs
	go test -count 1 -tags docs -run Programs ./test/docs

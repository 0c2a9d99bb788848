.PHONY: demo dev bin/demo
demo: bin/demo ## Run the operator and a broker on a local API server, send messages through the samples, and clean up
	@exec bin/demo

dev: bin/demo ## The same, but stay up and print how to connect
	@go build -o bin/ ./cmd/kubectl-warren
	@exec bin/demo -stay

bin/demo:
	@echo "Building Warren (the first time takes a few minutes)"
	@go build -o $@ ./hack/demo

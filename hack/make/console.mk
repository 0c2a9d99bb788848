SUITES += test-console

.PHONY: console-tools test-console console-screenshots bench-console
console-tools:
	go build -o bin/ ./cmd/warren
	@test -n "$${CHROMIUM:-}" || command -v google-chrome >/dev/null || command -v chromium >/dev/null || \
		{ apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium; }
	@test -n "$${FIREFOX:-}" || command -v firefox-esr >/dev/null || command -v firefox >/dev/null || \
		{ apt-get update -qq && apt-get install -qq --yes --no-install-recommends firefox-esr; }
	npm --prefix test/console ci --silent --no-audit --no-fund

test-console: console-tools ## Test the web console in Chromium and Firefox (needs Node.js)
	WARREN=$(CURDIR)/bin/warren node --test --test-reporter spec test/console/console.test.js

console-screenshots: console-tools ## Photograph every page of the console, light, dark and on a phone, into dist/screenshots
	WARREN=$(CURDIR)/bin/warren node test/console/screenshots.js dist/screenshots

bench-console: ## Measure each page of the console with 100,000 queues and 10,000 connections (needs 2 GiB and 12,000 open files)
	go test -run '^$$' -bench ConsolePages -benchtime 10x -timeout 30m ./test/management

SUITES += test-console

.PHONY: console-tools test-console console-screenshots
console-tools:
	go build -o bin/ ./cmd/warren
	@test -n "$${CHROMIUM:-}" || command -v google-chrome >/dev/null || command -v chromium >/dev/null || \
		{ apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium; }
	npm --prefix test/console ci --silent --no-audit --no-fund

test-console: console-tools ## Test the web console in Chromium (needs Node.js)
	WARREN=$(CURDIR)/bin/warren node --test --test-reporter spec test/console/console.test.js

console-screenshots: console-tools ## Photograph every page of the console, light and dark, into dist/screenshots
	WARREN=$(CURDIR)/bin/warren node test/console/screenshots.js dist/screenshots

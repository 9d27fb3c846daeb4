GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/$(GOLANGCI_LINT_VERSION)/golangci-lint
MODULES := . bench e2e

.PHONY: test lint bench redis-server

# The run without -race is for the tests that the detector disturbs or makes too slow.
# The test cache cannot see the programs and servers that e2e runs.
test: lint redis-server
	go test -race ./...
	go -C bench test -race ./...
	go -C e2e test -race -count=1 ./...
	go test -run 'Allocate|Heap|Pacing' .

lint: $(GOLANGCI_LINT)
	set -e; for module in $(MODULES); do \
		(cd $$module && go mod tidy -diff && go vet ./... && $(GOLANGCI_LINT) run); \
	done

bench: redis-server
	go -C bench run .

redis-server:
	@command -v redis-server >/dev/null && exit 0; \
	if ! command -v apt-get >/dev/null; then \
		echo "redis-server is not on PATH. Install Redis 7 or later with your package manager." >&2; exit 1; \
	fi; \
	set -ex; [ "$$(id -u)" = 0 ] && sudo= || sudo=sudo; \
	$$sudo apt-get update; \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends redis-server

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

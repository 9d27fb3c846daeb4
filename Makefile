GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/$(GOLANGCI_LINT_VERSION)/golangci-lint
MODULES := . bench e2e

.PHONY: test lint bench

# The run without -race is for the tests that the detector disturbs or makes too slow.
test: lint
	set -e; for module in $(MODULES); do go -C $$module test -race ./...; done
	go test -run 'Allocate|Heap|Pacing' .

lint: $(GOLANGCI_LINT)
	set -e; for module in $(MODULES); do \
		(cd $$module && go mod tidy -diff && go vet ./... && $(GOLANGCI_LINT) run); \
	done

bench:
	go -C bench run .

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

# Limits for the shop. Saves are in force at once.
flow:
  # Scrapers love the search.
  - name: search-per-client
    resource: GET /search
    per: ip
    qps: 500
    show_keys: true

  - name: checkout-limit
    resource: POST /checkout
    qps: 90

  - name: database-pool
    resource: db.query
    concurrency: 16
    wait: 100ms

  - name: catalog-trial
    resource: GET /products/*
    qps: 280
    dry_run: true

degrade:
  - name: payments-breaker
    resource: payments
    error_ratio: 40%
    open_for: 2m

  - name: inventory-breaker
    resource: inventory
    consecutive_errors: 10

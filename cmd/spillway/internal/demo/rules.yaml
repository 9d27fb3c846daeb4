# Change a number and save: the running demo follows at once.
flow:
  - name: checkout-limit
    resource: checkout
    qps: 20
  - name: search-limit
    resource: search
    per: user
    rate: 10/s
    show_keys: true
degrade:
  - name: payments-breaker
    resource: payments
    consecutive_errors: 5
    open_for: 2s
    switched_off: false

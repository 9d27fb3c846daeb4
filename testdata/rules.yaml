flow:
  - resource: checkout
    qps: 20
degrade:
  - resource: payments
    error_ratio: 50%

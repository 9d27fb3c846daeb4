degrade:
  - resource: payments
    error_ratio: 50%

flow:
  - resource: checkout
    qps: 20

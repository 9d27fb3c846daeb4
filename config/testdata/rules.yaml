flow:
  - resource: search
    rate: 2/day
    cluster: true

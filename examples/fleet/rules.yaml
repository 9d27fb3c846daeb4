flow:
  - name: search-quota
    resource: search
    per: user
    rate: 5/h
    cluster: true

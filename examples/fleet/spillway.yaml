etcd:
  endpoints: [127.0.0.1:2379]
  prefix: /fleet/rules
redis:
  url: redis://127.0.0.1:6379
  prefix: fleet

service:
  port: 8080
  limits:
    flow:
      - resource: search
        concurrency: 8

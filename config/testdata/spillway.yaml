# Settings for a laptop. Paths are relative to this file.
rules:
  - rules.yaml
redis:
  in_process: true
  prefix: shop
  timeout: 100ms
log:
  level: warn
  format: json

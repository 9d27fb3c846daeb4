rules: rules.yaml
log:
  level: warn

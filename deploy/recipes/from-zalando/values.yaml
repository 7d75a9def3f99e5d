# Read docs/migrating.md before you install these values.
# The role also needs deploy/iam/auto-scaling.json.
config:
  preset: zalando

# The role also needs deploy/iam/auto-scaling.json.
config:
  preset: zalando

TEST_TYPE: release
ENV_VARS:
  NVTE_ALLOW_NONDETERMINISTIC_ALGO: 1
MODEL_ARGS:
  --exit-interval: 200
METRICS:
  - lm loss
  - mem-max-allocated-bytes

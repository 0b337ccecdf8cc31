TEST_TYPE: release
ENV_VARS:
  NVTE_ALLOW_NONDETERMINISTIC_ALGO: 1
MODEL_ARGS:
  --exit-interval: 150
METRICS:
  - lm loss
  - iteration-time

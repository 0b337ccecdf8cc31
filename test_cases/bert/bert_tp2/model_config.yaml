TEST_TYPE: regular
ENV_VARS:
  NVTE_ALLOW_NONDETERMINISTIC_ALGO: 0
MODEL_ARGS:
  --train-iters: 20
METRICS:
  - lm loss
  - mem-max-allocated-bytes

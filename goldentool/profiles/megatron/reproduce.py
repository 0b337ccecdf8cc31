"""How a maintainer of Megatron-LM runs one test's check."""

from goldentool.model.rule import CaseConfig

_PRETRAINING = (
    "TRAINING_PARAMS_PATH={config} GOLDEN_VALUES_PATH={golden} pytest "
    "tests/functional_tests/python_test_utils/test_pretraining_regular_pipeline.py"
    "::test_regular_pipeline"
)


def reproduce_template(config: CaseConfig) -> str | None:
    """Inference, RL and serving tests have other checks, which this command would not run."""
    return _PRETRAINING if config.present and config.mode == "pretraining" else None

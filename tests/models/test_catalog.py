import pytest

from pragcli.items.kinds import KINDS
from pragcli.models.catalog import MODELS, models_for, spec_of
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.presets import PRESETS
from pragcli.training.loop import Schedule


@pytest.mark.parametrize("spec", MODELS, ids=lambda spec: spec.name)
def test_every_spec_is_complete_and_is_found_again_from_its_checkpoint(spec):
    assert {other.role for other in MODELS if other.name == spec.name} == {spec.role}
    for kind, reads in spec.reads.items():
        assert models_for(KINDS[kind])[spec.name] is spec
        for preset in PRESETS:
            Schedule(**spec.schedule_for(preset))
            sizes = spec.sizes_for(preset, "char")
            assert sizes.keys() <= ModelConfig.model_fields.keys()
            assert spec_of(ModelConfig(model=spec.name, symbols=(), reads=reads, **sizes)) is spec

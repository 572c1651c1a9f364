"""Whether a model fits, and what a device computes in."""

import json
import subprocess

import accelinfo
import pytest
from support import COMMAND


def test_the_answer_is_the_commands_and_a_launch_gets_its_devices(dgx, model_config):
    fit = accelinfo.fit(model_config, context=32768, cache_type="fp8")
    flags = ["--context", "32768", "--cache-type", "fp8", "--json"]
    assert fit.to_dict() == json.loads(subprocess.check_output([COMMAND, "fit", model_config, *flags]))
    assert (fit.verdict, fit.weights_bytes, fit.cache_bytes) == ("fits", 2 * 70_553_706_496, 5 << 30)
    with accelinfo.acquire(len(fit.devices), memory=fit.command[-2]) as lease:
        assert lease.devices == fit.devices
        assert not set(accelinfo.fit(model_config).devices) & set(lease.devices)


def test_bad_input_is_an_error_that_names_it(dgx, model_config):
    for keywords, words in [({"context": -1}, "context"), ({"dtype": "bf17"}, "bf17"), ({"dtype": "q4_0"}, "q4_0")]:
        with pytest.raises(accelinfo.InvalidInputError, match=words):
            accelinfo.fit(model_config, **keywords)
    with pytest.raises(accelinfo.InvalidInputError, match="models--nobody--nothing"):
        accelinfo.fit("nobody/nothing", env={"HF_HOME": str(model_config.parent)})


def test_a_capability_compares_as_numbers_do():
    rig = [{"vendor": "nvidia", "arch": arch} for arch in ["sm_75", "sm_100"]] + [{"vendor": "amd"}]
    devices = {device.id: device for device in accelinfo.Probe(simulate=rig).survey().devices}
    turing, blackwell, unknown = devices["nvidia:0"], devices["nvidia:1"], devices["amd:0"]
    assert turing.capability < (8, 0) <= blackwell.capability
    assert (turing.supports("bf16"), blackwell.supports("torch.bfloat16")) == (False, True)
    assert (unknown.capability, unknown.supports("bf16")) == (None, None)
    with pytest.raises(accelinfo.InvalidInputError, match="not one of"):
        turing.supports("bf17")

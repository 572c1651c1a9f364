"""The plain data feels like Python."""

import copy
import json
import pickle
from datetime import datetime, timedelta, timezone

import accelinfo
import pytest
from support import COMMAND, REPOSITORY, job

Record = accelinfo.Device.__base__
# Only `accelinfo doctor --runtime` makes these.
NEVER_MADE = {accelinfo.RuntimeAnswer, accelinfo.RuntimeDevice}


@pytest.fixture
def documents(dgx, cpu_torch, hopper_library, model_config):
    """Between them they hold one of every class."""
    queue = {"waiting": [{"count": 1, "since": "2026-01-02T03:04:05Z"}]}
    saved = accelinfo.Monitor(simulate="sick").snapshot().to_dict() | queue
    saved["devices"][0]["processes"][0] |= {"arguments": ["python", "a.py"], "parents": [{"pid": 1}]}
    saved["rdma_ports"] = [{"nic": "mlx5_0", "number": 1, "state": "active", "health": {"verdict": "ok"}}]
    clique = {"id": "nvidia:0", "fabric": {"cluster_uuid": "1", "clique_id": 2}}
    in_a_fabric = saved | {"topology": {"devices": [clique]}}
    with job(), pytest.raises(accelinfo.RefusedError) as refused:
        leased = accelinfo.Monitor().snapshot()
        accelinfo.select(9)
    return [
        leased,
        refused.value.refusal,
        accelinfo.Monitor(simulate=saved, arguments=True).snapshot(),
        accelinfo.Probe(simulate="mig").survey(),
        accelinfo.diagnose(simulate="sick", python=True, program=hopper_library),
        accelinfo.survey().targets(),
        accelinfo.Build("9.0").check()[0],
        accelinfo.Monitor(simulate=in_a_fabric, topology=True).snapshot(),
        accelinfo.Monitor(simulate="sick").snapshot().check(8),
        accelinfo.mem_info(),
        accelinfo.fit(model_config, context=1 << 20),
        accelinfo.Probe(simulate=saved | {"driver_problems": [{"vendor": "amd", "condition": "hung"}]}).survey(),
        accelinfo.track().finish(),
    ]


def records_in(value):
    if isinstance(value, list):
        for item in value:
            yield from records_in(item)
    elif isinstance(value, Record):
        yield value
        yield from records_in(list(vars(value).values()))


def annotations_of(kind):
    annotations = {}
    for base in reversed(kind.__mro__):
        annotations |= vars(base).get("__annotations__", {})
    return {name: text for name, text in annotations.items() if not name.startswith("_")}


def has_type(value, annotation):
    if value is None:
        return annotation.endswith(" | None")
    annotation = annotation.removesuffix(" | None")
    if isinstance(value, list):
        container, _, inner = annotation[:-1].partition("[")
        return container in ("list", "Sequence") and all(has_type(item, inner) for item in value)
    return type(value).__name__ == annotation.partition("[")[0]


def test_the_annotations_are_the_keys_and_types_of_the_json(documents):
    seen = set()
    for record in records_in(documents):
        seen.add(type(record))
        annotations = annotations_of(type(record))
        # A key that the JSON may lack has its default in the class.
        assert {name for name in annotations if hasattr(record, name)} == set(annotations), type(record)
        assert set(vars(record)) <= set(annotations), type(record)
        for name, value in vars(record).items():
            assert has_type(value, annotations[name]), (type(record), name, value)
    exported = [getattr(accelinfo, name) for name in accelinfo.__all__]
    assert seen | NEVER_MADE == {kind for kind in exported if isinstance(kind, type) and issubclass(kind, Record)}


def test_everything_pickles_copies_and_prints(documents):
    for record in records_in(documents):
        for twin in [pickle.loads(pickle.dumps(record)), copy.deepcopy(record)]:
            assert (twin, hash(twin)) == (record, hash(record))
        assert json.loads(json.dumps(record.to_dict())) == record.to_dict()
        assert repr(record).startswith(type(record).__name__ + "(")
        assert "<table>" in record._repr_html_()


def test_what_is_not_plain_data_pickles_too(dgx):
    def twin(value):
        return pickle.loads(pickle.dumps(value))

    monitor = twin(accelinfo.Monitor(simulate="mig"))
    memory = monitor.memory("nvidia:0.0")
    assert {twin(memory)} == {memory}
    assert twin(accelinfo.Probe(simulate="mig")).survey().devices == monitor.survey().devices
    assert twin(accelinfo.detect_gpus()) == accelinfo.detect_gpus()
    assert twin(accelinfo.Build("9.0", cuda="12.8")).runs_on()
    with accelinfo.track() as usage:
        pass
    assert twin(usage) == usage.finish()
    with pytest.raises(accelinfo.Error) as refused:
        accelinfo.select(9)
    assert (str(twin(refused.value)), twin(refused.value).refusal) == (str(refused.value), refused.value.refusal)
    with accelinfo.select() as lease, pytest.raises(TypeError, match="belongs to its process"):
        twin(lease)


def test_a_record_does_not_change(dgx):
    survey = accelinfo.survey()
    with pytest.raises(AttributeError):
        survey.simulated = False
    survey.to_dict()["devices"][0]["detail"]["mine"] = "1"
    assert "mine" not in survey.devices[0].detail


def test_a_time_is_a_datetime(dgx):
    assert abs(accelinfo.survey().timestamp - datetime.now(timezone.utc)) < timedelta(hours=1)


def test_a_repr_is_short_and_useful(dgx):
    assert repr(accelinfo.detect_gpus()[0]) == (
        "Device(id='nvidia:0', name='NVIDIA H100 80GB HBM3', arch='sm_90', memory_total_bytes=85520809984, "
        "runtime_index=0, ...)"
    )


def test_outside_text_stays_text(monkeypatch):
    name = "<script>\x1b[2J"
    rig = {"devices": [{"vendor": "nvidia", "name": name}], "notes": [{"kind": "info", "message": name}]}
    monkeypatch.setenv("ACCELINFO_SIMULATE", json.dumps(rig))
    gpus = accelinfo.detect_gpus()
    for value in [
        gpus,
        gpus[0],
        accelinfo.survey().devices,
        accelinfo.survey(),
        accelinfo.Monitor().snapshot(),
        accelinfo.diagnose(),
    ]:
        assert "&lt;script&gt;" in value._repr_html_()
        assert "<script>" not in value._repr_html_()
        assert "\x1b" not in repr(value)


def test_what_the_first_release_stored_opens():
    stored = REPOSITORY / "crates/accelinfo/tests/stored/schema-1.json"
    devices = accelinfo.Monitor(simulate=stored).snapshot().devices
    assert [device.name for device in devices] == [
        device["name"] for device in json.loads(stored.read_text())["devices"]
    ]


def test_the_exceptions_have_one_base():
    errors = [getattr(accelinfo, name) for name in accelinfo.__all__ if name.endswith("Error")]
    assert len(errors) > 5
    assert all(issubclass(error, accelinfo.Error) for error in errors)


def test_the_command_is_the_binary_and_no_script():
    with COMMAND.open("rb") as file:
        assert file.read(2) != b"#!"

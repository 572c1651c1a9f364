"""Links, and choosing and binding by them."""

import os

import accelinfo
import pytest


def test_a_monitor_gives_the_links_and_what_is_near():
    topology = accelinfo.Monitor(simulate="a100-bridged").topology()
    assert topology.link("nvidia:1", "nvidia:0").label == "NV12"
    assert topology.linked_groups() == [["nvidia:0", "nvidia:1"], ["nvidia:2", "nvidia:3"]]
    assert topology.link(*accelinfo.Probe(simulate="a100-bridged").survey().devices[1:3]).label == "SYS"
    assert topology.locality("nvidia:3").cpus[0] == 52
    assert topology._repr_html_().count("SYS") == 8
    assert accelinfo.Monitor(simulate="a100-bridged").snapshot().topology is None


def test_select_leaves_a_pair_whole_and_can_insist_on_links():
    with accelinfo.select(simulate="a100-bridged") as lease:
        assert lease.devices == ["nvidia:3"]
    with pytest.raises(accelinfo.RefusedError, match="linked to only 1 of"):
        accelinfo.select(3, linked=True, simulate="a100-bridged")


def test_bind_lasts_as_long_as_the_block_or_warns():
    inherited = os.sched_getaffinity(0)
    with accelinfo.select(bind=True, simulate=[{"vendor": "nvidia", "cpus": [max(inherited), 8000]}]):
        assert os.sched_getaffinity(0) == {max(inherited)}
    assert os.sched_getaffinity(0) == inherited
    with pytest.warns(accelinfo.SelectionWarning, match="unbound"):
        accelinfo.select(bind=True, simulate=[{"vendor": "nvidia"}]).release()

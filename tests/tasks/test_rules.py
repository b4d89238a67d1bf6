"""The rules that need no database: names, derived fields and task parameters."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmspop.tasks.derived import input_events, phys_category
from cmspop.tasks.documents import known
from cmspop.tasks.names import data_format, scope_of
from cmspop.tasks.parameters import parameter_fields


@pytest.mark.parametrize(
    ("name", "scope", "formats"),
    [
        ("mc16_13TeV.1.x.deriv.DAOD_SUSY5.e1_p2", "mc16_13TeV", ["DAOD_SUSY5", "DAOD"]),
        ("other:mc16_13TeV.1.x.recon.AOD.e1/", "other", ["AOD"]),
        ("group.top:group.top.mc16.1.x.recon.AOD.e1", "group.top", ["AOD"]),
        ("user.tester.mc16.1.x.recon.AOD", "user.tester", []),
        ("usertests.1.x.evgen.EVNT.e1", "usertests", ["EVNT"]),
        ("mc16_13TeV.1.x.evgen.EVNT", "mc16_13TeV", []),
    ],
)
def test_scope_and_format(name, scope, formats):
    assert (scope_of(name), data_format(name)) == (scope, formats)


@pytest.mark.parametrize(
    ("hashtags", "name", "expected"),
    [
        (["zz", "higgs", "other"], "mc.1.ttbar.evgen", ["Diboson", "Higgs"]),
        (["upgrade"], "", ["Upgrade"]),
        (["higgsino"], "mc.1.Py8_TTbar_H125.evgen", ["Higgs", "TTbar"]),
        ([], "mc.1.Py8_dijets_JZ2.evgen", ["Multijet"]),
        ([], "mc.1.Py8_lowjets.evgen", ["Multijet"]),
        ([], "mc.1.Sherpa_Wjets.evgen", ["Wjets"]),
        ([], "mc.1.Sherpa_Wenu_2jets.evgen", ["Wjets"]),
        ([], "mc.1.Sherpa_Zmumu2jets.evgen", ["Zjets"]),
        ([], "mc.ttbar.other.ttbar", ["Uncategorized"]),
        ([], "ttbar", ["Uncategorized"]),
    ],
)
def test_physics_category(hashtags, name, expected):
    assert phys_category(hashtags, name) == expected


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ({"step_name": "EVGEN", "processed_events": 70, "requested_events": 5}, 70),
        ({"step_name": "Evgen"}, None),
        ({"step_name": "Evgen", "n_files_to_be_used": 10, "n_events_per_job": 100, "n_files_per_job": 3}, 333),
        ({"step_name": "Evgen", "n_files_to_be_used": 10, "n_events_per_job": 100, "n_files_per_job": 0}, 1000),
        ({"step_name": "Evgen", "n_files_to_be_used": 10, "processed_events": 70}, None),
        ({"step_name": "Evgen Merge", "requested_events": 9, "primary_input_events": 8, "processed_events": 1}, 8),
        ({"requested_events": 9, "primary_input_events": -1}, 9),
        ({"requested_events": 0, "primary_input_events": 8}, None),
        ({}, None),
    ],
)
def test_input_events(task, expected):
    assert input_events(task) == expected


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ('--conditionsTag "RAWtoESD:A-1" "default:B-22"', {"conditions_tags": "B-22"}),
        ("--geometryVersion default:G --runNumber 7 --other 8", {"geometry_version": "G", "run_number": 7}),
        ('--conditionsTag "RAWtoESD:A-1" --other "default:B"', {}),
        ('--runNumber="0284500"', {"run_number": 284500}),
        ("--runNumber=${RUN}", {}),
        ("--runNumberOffset=5 --DataRunNumber=6", {}),
        ("--triggerConfig='a b'", {"trigger_config": "a b"}),
    ],
)
def test_transform_options(option, expected):
    assert known(parameter_fields(1, json.dumps({"jobParameters": [{"value": option}]}))) == expected


def test_only_the_task_s_own_keys_count():
    text = '{"log": {"vo": "inner"}, "vo" :\n"atlas", "coreCount": "4", "nFilesPerJob": 2.0, "nEventsPerJob": true}'
    assert known(parameter_fields(1, text)) == {"vo": "atlas", "core_count": 4, "n_files_per_job": 2}


@pytest.mark.parametrize("text", ['{"vo": "atl', "[1]"])
def test_damaged_parameters_are_reported(text, caplog):
    assert parameter_fields(77, text) == {}
    assert "Task 77" in caplog.text


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1).filter(lambda text: text == text.strip()))
def test_a_value_of_any_length_comes_out_whole(value):
    assert known(parameter_fields(1, json.dumps({"transUses": value}))) == {"trans_uses": value}

import json
from datetime import date
from pathlib import Path

import pytest

from cmspop.days import describe_days, parse_days
from cmspop.errors import CmspopError
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import load_settings
from cmspop.sources.streams import streams_on
from tests.support.archives import DAY, settings_file


def test_cmssparks_conf_json_works_as_it_is(tmp_path):
    file = settings_file(
        tmp_path,
        output_dir="hdfs:///cms/agg/",
        stomp_path="stomp.egg",
        py_files="code.zip",
        credentials="amq.json",
        keytab="agg.keytab",
        **dict.fromkeys(["aaa_dir", "cmssw_dir", "eos_dir", "jm_dir"], "/project/stream"),
        spark_conf={"spark.hadoop.fs.defaultFS": "hdfs://analytix"},
    )
    settings = load_settings(str(file))
    assert POPULARITY.folder(settings, DAY) == "hdfs:///cms/agg/2017/02/01"
    assert settings.locate(settings.eos_dir) == "hdfs://analytix/project/stream"
    assert load_settings(str(file), root="/mnt").locate(settings.eos_dir) == "/project/stream"


def test_the_default_output_is_cerns():
    assert POPULARITY.output(load_settings()) == "hdfs:///cms/cms-popularity/agg"


def test_the_shipped_settings_retire_jobmonitoring():
    settings = load_settings(str(Path(__file__).parents[1] / "docs/examples/present-day.json"))
    assert [stream.name for stream in streams_on(settings, date(2026, 1, 1))] == ["aaa", "cmssw", "eos"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, monkeypatch, encoding):
    text = json.dumps({"root": "/données", "retired": {"crab": "20220131"}}, indent=1, ensure_ascii=False)
    (file := tmp_path / "s.json").write_text(text, encoding, newline="\r\n")
    monkeypatch.setenv("CMSPOP_CONFIG", str(file))
    assert (load_settings().root, load_settings().retired) == ("/données", {"crab": date(2022, 1, 31)})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"ouptut_dir": "x"}', "unknown field `ouptut_dir`"),
        ('{"airflow": {"frist_day": "x"}}', "unknown field `frist_day`"),
        ('{"airflow": {"first_day": "01/02/2024"}}', "first_day"),
        ('{"streams": ["aaa", "jm"]}', "'jm' is not a stream"),
        ('{"root": "a",\n"root": "b"}', "`root` is given twice"),
        ('{"root": "a",\n}', "line 2"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (file := tmp_path / "s.json").write_text(text)
    with pytest.raises(CmspopError, match=cause):
        streams_on(load_settings(str(file)), DAY)


def test_ranges_in_either_spelling_include_a_months_last_day():
    days = [date(2020, 2, 28), date(2020, 2, 29), date(2020, 3, 1)]
    assert parse_days("20200228-20200301") == parse_days("2020-02-28-2020-03-01") == days
    assert describe_days([*days, date(2020, 3, 3)]) == "2020-02-28 to 2020-03-01, 2020-03-03"

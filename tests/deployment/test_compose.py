import pytest

pytestmark = pytest.mark.services


def test_ports_are_on_loopback_and_every_lasting_service_has_a_health_check(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert ["127.0.0.1" in str(port) for port in ports] == [True] * 3
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["init"]


def test_no_secret_has_a_default(compose, tmp_path):
    (tmp_path / "empty").touch()
    assert "run make .env" in compose(tmp_path / "empty").stderr

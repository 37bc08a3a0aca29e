import pytest


@pytest.fixture(autouse=True)
def curves_only_on_request(request, monkeypatch):
    """Drawing them is most of a tiny run's time."""
    if not request.node.get_closest_marker("curves"):
        monkeypatch.setattr("fw_agents.training.logs.draw_curves", lambda rows, path: None)

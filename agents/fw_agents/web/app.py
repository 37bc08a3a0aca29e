"""The routes."""

import dataclasses
import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from fw_agents.playing.links import Link
from fw_agents.playing.reading import read_pasted
from fw_agents.playing.solving import BackgroundTable
from fw_agents.web import views
from fw_agents.web.agents import OfferedAgents
from fw_agents.web.bodies import Body, Shown
from fw_agents.web.guards import guard
from fw_agents.web.views import Json
from fw_env.errors import InputError
from fw_env.rules import Side

_ASSETS = Path(__file__).with_name("assets")


class Pasted(Body):
    text: str


class Attack(Body):
    agent: str
    side: Side


def make_app(agents: OfferedAgents, table: BackgroundTable) -> FastAPI:
    app = FastAPI(openapi_url=None)  # Its documentation pages would load scripts from elsewhere.
    guard(app)

    @app.get("/api/setup")
    def setup() -> Json:
        return views.setup_view(agents, table)

    @app.post("/api/view")
    def view(shown: Shown) -> Json:
        return views.game_view(shown.link(table.rules), agents, table)

    @app.post("/api/reply")
    def reply(shown: Shown) -> Json:
        line = shown.link(table.rules).line.until(shown.at)
        name = shown.cleaners if line.end.to_move == "cleaners" else shown.waves
        if name is None:
            raise InputError(f"no agent plays the {line.end.to_move}")
        return {"action": agents.move(name, line)}

    @app.post("/api/open")
    def open_pasted(pasted: Pasted) -> Json:
        found = read_pasted(pasted.text, table.rules)
        if isinstance(found, Link):
            return _with_offered_agents(found, agents)
        # Without players, so that the tab keeps its own.
        shown = Shown.of(Link(found, len(found.actions), analysis=True))
        return {"sheet": shown.model_dump(exclude={"cleaners", "waves", "agent"}), "note": ""}

    @app.post("/api/attack")
    def attack(order: Attack) -> Json:
        result = agents.attack(order.agent, order.side)
        return views.refutation_view(order.agent, result, table) if result else {"searching": True}

    # Browsers run a module only with this type, and on Windows the registry may give another.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=_ASSETS, html=True))
    return app


def _with_offered_agents(link: Link, agents: OfferedAgents) -> Json:
    """A link from another server may name agents that this one lacks. Its game opens anyway."""
    problems: dict[str, str] = {}

    def offered(name: str | None, side: Side | None) -> str | None:
        if name is not None:
            try:
                agents.check(name, side)
            except InputError as error:
                problems[name] = str(error)
                return None
        return name

    link = dataclasses.replace(
        link,
        cleaners=offered(link.cleaners, "cleaners"),
        waves=offered(link.waves, "waves"),
        agent=offered(link.agent, None),
    )
    note = f"Opened without an agent of the link: {'; '.join(problems.values())}"
    return {"sheet": Shown.of(link).model_dump(), "note": note if problems else ""}

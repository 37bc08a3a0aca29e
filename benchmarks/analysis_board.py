"""How long the page takes to answer a key, in a small tree and in a large one. Needs Chromium.

python benchmarks/analysis_board.py
"""

import random
import shutil
import statistics
import subprocess
import sys

import psutil
from playwright.sync_api import Page, sync_playwright

import fw_env
from measuring import markdown

SIZES = 100, 2_000
MAIN_LINE, VARIATION, PRESSES = 100, 20, 40
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-breakpad"]
IDLE = "main[aria-busy=false]"
# The milliseconds from each key to the end of the frame that shows its result.
PRESS = """async (keys) => {
  const main = document.querySelector("main"), times = [];
  for (const key of keys) {
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await new Promise((done) => {
      const watch = () => main.ariaBusy === "false" && done();
      new MutationObserver(watch).observe(main, { attributes: true });
    });
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push(performance.now() - started);
  }
  return times;
}"""


def random_line(beginning: str, count: int, chance: random.Random) -> str:
    state, line = fw_env.State.from_moves(beginning), beginning
    while len(line) < len(beginning) + count and not state.is_over:
        action = chance.choice(state.legal_actions())
        state, line = state.play(action), f"{line}{action}"
    return line


def link_to_tree(size: int, chance: random.Random) -> str:
    main = random_line("", MAIN_LINE, chance)
    paths, variations = {main[: count + 1] for count in range(len(main))}, []
    while len(paths) < size:
        fork = chance.randrange(len(main))
        line = random_line(main[:fork], min(VARIATION, size - len(paths)), chance)
        paths |= {line[: count + 1] for count in range(len(line))}
        variations.append((fork, line[fork:]))
    # The latest fork comes first, so that each line keeps only moves of the main line.
    branches = ",".join(f"{fork}-{own}" for fork, own in sorted(variations, reverse=True))
    return f"#v=2&moves={main}&branches={branches}&agent=champion&agent=perfect&analysis=1&at=0"


def measure(tab: Page, server: psutil.Process, keys: list[str]) -> list[str]:
    tools = tab.context.new_cdp_session(tab)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def cpu_seconds() -> tuple[float, float]:
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        return metrics["TaskDuration"], sum(server.cpu_times()[:2])

    before, times, after = cpu_seconds(), tab.evaluate(PRESS, keys), cpu_seconds()
    used = [1000 * (end - start) / len(keys) for start, end in zip(before, after, strict=True)]
    return [f"{figure:.0f}" for figure in (statistics.median(times), max(times), *used)]


def main() -> None:
    fw_env.solve()
    code = "import fw_agents.cli; fw_agents.cli.main(['serve', '--port', '0'])"
    server = psutil.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)
    rows = []
    try:
        address = server.stdout.readline().split()[1]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET
            )
            for size in SIZES:
                chance = random.Random(0)
                link, new_line = link_to_tree(size, chance), random_line("", PRESSES, chance)
                tab = browser.new_page(viewport={"width": 1280, "height": 800})
                tab.goto(address + link)
                tab.wait_for_selector(IDLE, timeout=0)
                moves = f"{tab.locator('#moves button:not(.end)').count():,}"
                rows.append([moves, "a step", *measure(tab, server, ["ArrowRight"] * PRESSES)])
                tab.evaluate(PRESS, ["Home"])
                rows.append([moves, "a new move", *measure(tab, server, list(new_line))])
                tab.close()
    finally:
        server.terminate()
    header = (
        "moves in the tree",
        "key",
        "median ms",
        "slowest ms",
        "page's CPU ms",
        "server's CPU ms",
    )
    print(markdown(header, rows))


if __name__ == "__main__":
    main()

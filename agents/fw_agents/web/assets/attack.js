// Runs an attack outside the session's queue, so that the board stays in use meanwhile.

import { ask } from "./api.js";
import { byId } from "./dom.js";
import { readTab, writeTab } from "./visits.js";

/** The attack under way, also before a reload: the `id` of its game, the `agent` and its `side`. */
export let search = readTab("attack");

/** With null, it cancels the attack. */
export function setSearch(order, render) {
  search = order;
  writeTab("attack", order);
  byId("attack-progress").value = 0;
  render();
}

export async function attack(session, order, render) {
  const { agent, side } = order;
  setSearch(order, render);
  try {
    let answer = await ask("attack", { agent, side });
    while (answer.searching && search === order) {
      byId("attack-progress").value = answer.progress;
      answer = await ask("attack", { agent, side });
    }
    if (search === order) session.run("joinAttack", { ...order, ...answer });
    // Only now, as a question that overtook the cancellation would start the search again.
    else await ask("cancel", { agent, side });
  } catch (error) {
    session.fail(error);
  }
  if (search === order) setSearch(null, render);
}

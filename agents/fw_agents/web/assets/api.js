// Asking the server. A refusal becomes an Error with the server's words.

export class NoAnswer extends Error {}

// Some browsers break requests off as soon as a reload begins. Waiting lets the page go first,
// so that the command which asked is still stored.
const SLOWEST_RELOAD = 30_000;
let goneBy = 0;
window.addEventListener("beforeunload", () => { goneBy = Date.now() + SLOWEST_RELOAD; });

async function noAnswer() {
  await new Promise((resolve) => setTimeout(resolve, Math.max(0, goneBy - Date.now())));
  throw new NoAnswer("the server does not answer, so nothing has changed: is `freakwave serve` still running?");
}

export async function ask(route, body) {
  const post = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${route}`, body ? post : {}).catch(noAnswer);
  if (response.ok) return response.json().catch(noAnswer);
  if (response.status === 413) throw new Error("that text is too long for a game");
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `the server failed with status ${response.status}`);
}

// Asking the server. A refusal becomes an Error with the server's words.

export async function ask(route, body) {
  const post = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${route}`, body ? post : {}).catch(() => {
    throw new Error("the server does not answer: is `freakwave serve` still running?");
  });
  if (response.ok) return response.json();
  if (response.status === 413) throw new Error("that text is too long for a game");
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `the server failed with status ${response.status}`);
}

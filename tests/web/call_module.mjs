// Calls the page's functions for the tests. Each line of input is [module's URL, function, arguments].

import { createInterface } from "node:readline";

for await (const line of createInterface({ input: process.stdin })) {
  const [url, name, details] = JSON.parse(line);
  console.log(JSON.stringify((await import(url))[name](...details)));
}

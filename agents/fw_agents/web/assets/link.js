// Writing share links, which playing/links.py reads.

import { branches } from "./tree.js";

/** A tree as its main line, and what each further line keeps of the one before and adds. */
export function treeFields(lines) {
  const [main, ...others] = branches(lines);
  return { moves: main.line, branches: others.map(({ line, from }) => `${from}-${line.slice(from)}`).join(",") };
}

/** The part of the address after `#`. It ends in a number, so no name loses its last full stop. */
export function writeLink({ rules, start, lines, attacks }, { line, at, cleaners, waves, agents, analysis }) {
  const attacked = lines.filter((each) => attacks[each]);
  const fields = [
    ...Object.entries({ v: 3, rules, start, ...treeFields(lines), cleaners, waves }),
    ...attacked.map((each) => ["attack", `${lines.indexOf(each)},${attacks[each].side},${attacks[each].agent}`]),
    ...agents.map((name) => ["agent", name]),
    ...Object.entries({ analysis: Number(analysis), line: lines.indexOf(line), at: `${at}` }),
  ];
  const query = `${new URLSearchParams(fields.filter(([, value]) => value))}`;
  return query.replace(/%2F|%3D|%2C|%3A/g, decodeURIComponent);
}

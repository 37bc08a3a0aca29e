// A tree of variations, as plain data: the list of its lines, each a string of digits from the
// start to its end. The main line comes first, and the others follow depth first. One line may be the
// beginning of another. A path is any beginning of a line. No function changes its arguments.

const END = ""; // Counts as a move, so that a line outlasts a longer one that goes on from it.

/** The tree with these lines. At each fork, the move that comes first among them leads. */
export function treeOf(unordered) {
  const root = new Map();
  for (const line of unordered.filter(Boolean)) {
    let node = root;
    for (const digit of [...line, END]) node = node.get(digit) ?? node.set(digit, new Map()).get(digit);
  }
  const lines = [];
  const walk = (node, path) => (node.size ? node.forEach((child, digit) => walk(child, path + digit)) : lines.push(path));
  walk(root, "");
  return lines;
}

/** With a line more. Where it forks off, it ranks last, or before the line with that index. */
export const add = (lines, line, index = lines.length) => treeOf(lines.toSpliced(index, 0, line));
export const promote = (lines, line) => add(lines, line, 0);
/** Without the moves that only this line has. */
export const remove = (lines, line) => treeOf(lines.filter((other) => other !== line));

/** How many moves two paths have in common. */
export function shared(one, other) {
  let count = 0;
  while (count < one.length && one[count] === other[count]) count += 1;
  return count;
}

/** The line that `path` is, or else the first of those that follow it furthest. */
export function nearest(lines, path) {
  if (lines.includes(path)) return path;
  const counts = lines.map((line) => shared(line, path));
  return lines[counts.indexOf(Math.max(...counts))];
}

/** Each line, with how many of its moves belong to the line before it. */
export const branches = (lines) =>
  lines.map((line, index) => ({ line, from: index && shared(lines[index - 1], line) }));

export const size = (lines) => branches(lines).reduce((sum, { line, from }) => sum + line.length - from, 0);

/** The main branch. Each branch has those that fork off its own moves as `variations`. */
export function nested(lines) {
  const [main, ...others] = branches(lines).map((branch) => ({ ...branch, variations: [] }));
  const open = [main];
  for (const branch of others) {
    while (open.length > 1 && open.at(-1).from >= branch.from) open.pop();
    open.at(-1).variations.push(branch);
    open.push(branch);
  }
  return main;
}

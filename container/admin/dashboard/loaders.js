// The tree of class loaders.

import { listClassesOf } from "./classes.js";
import { badge, bar, count, element, fill, find, link, size, table, total } from "./page.js";

export function show({ loaders, heap }) {
  const rows = rowsBelow(Map.groupBy(loaders, (loader) => loader.parent), [null], []);
  const most = Math.max(...rows.map((row) => row.metadata));
  const columns = [
    ["Loader", ".tree", label],
    ["Delegation", ".optional", ({ delegation }) =>
      delegation === "child-first" ? badge("accent", "child first") : element("span.quiet", {}, "↑ parent first")],
    ["Classes", ".number", (row) => count(row.classes)],
    ["Metadata", ".number", (row) => size(row.metadata)],
    ["", ".share.optional", (row) => bar(row.metadata, most)],
    ["Compiled code", ".number.optional", (row) => size(row.code)],
  ];
  fill(find("#loaders"), table(columns, rows, { key: (row) => row.id }));
  const classes = `${count(heap.classes_loaded - heap.classes_unloaded)} classes`;
  fill(find("#class-count"), `${classes}, and ${count(heap.classes_unloaded)} unloaded so far`);
}

/**
 * Siblings of one name, such as the JDK's loaders for reflection, share a row. `guides` names the line to draw at each depth
 * above these.
 */
function rowsBelow(children, parents, guides) {
  const siblings = parents.flatMap((id) => children.get(id) ?? []).sort((a, b) => (a.app ?? "").localeCompare(b.app ?? ""));
  const groups = [...Map.groupBy(siblings, (loader) => loader.name).values()];
  return groups.flatMap((group, index) => {
    const [own, below] = group[0].parent === null ? [[], []] : index === groups.length - 1 ? ["last", "gap"] : ["branch", "stem"];
    const sum = (name) => total(group, (loader) => loader[name]);
    const sums = { classes: sum("classes"), metadata: sum("metadata_bytes"), code: sum("code_bytes") };
    const row = { ...group[0], ...sums, copies: group.length, guides: guides.concat(own) };
    return [row, ...rowsBelow(children, group.map((loader) => loader.id), guides.concat(below))];
  });
}

function label({ id, name, state, delegation, copies, guides }) {
  return element("div", {},
    guides.map((guide) => element(`span.guide.${guide}`, {})),
    element(`span.node.${delegation}`, { title: delegation }),
    element("span.label", {},
      copies > 1 ? `${name} ×${count(copies)}` : link(name, "List its classes", () => listClassesOf(id)),
      state === "retired" && [" ", badge("warning", "retired")]));
}

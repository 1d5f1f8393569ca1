// The heap's spaces and pauses, class histograms, and heap dumps.

import { act, ask, present } from "./notices.js";
import { bar, count, duration, element, fill, find, matches, offer, size, table } from "./page.js";
import { appPath, call, download } from "./server.js";

const SPACES = { eden: "Young: eden", survivor: "Young: survivors", old: "Old" };
const LISTED_PAUSES = 20;

const [app, filter] = ["#histogram-app", "#histogram-filter"].map(find);

let histogram = null;

export function show({ apps, heap }) {
  offer(app, [["", "the whole server"], ...apps.map((it) => [it.name, it.name])]);
  const collections = `${count(heap.collections)} collections took ${duration(heap.collection_seconds)}`;
  fill(find("#heap-total"), `${size(heap.used_bytes)} in use, of at most ${size(heap.max_bytes)}; ${collections}`);
  const spaces = Object.entries(SPACES).map(([name, title]) => ({ title, ...heap.spaces[name] }));
  fill(find("#spaces"), table([
    ["Generation", "", (space) => space.title],
    ["In use", ".number", (space) => size(space.used_bytes)],
    ["", ".share.optional", (space) => bar(space.used_bytes, space.committed_bytes)],
    ["Present size", ".number", (space) => size(space.committed_bytes)],
  ], spaces, {}));
  fill(find("#pauses"), table([
    ["Time", "", (pause) => new Date(pause.ended_ms).toLocaleTimeString()],
    ["Kind", ".legend", (pause) => element(`span.${pause.kind}`, {}, pause.kind)],
    ["Cause", ".optional", (pause) => pause.cause],
    ["Heap before", ".number.optional", (pause) => size(pause.before_bytes)],
    ["Heap after", ".number.optional", (pause) => size(pause.after_bytes)],
    ["Pause", ".number", (pause) => duration(pause.seconds)],
  ], heap.pauses.slice(-LISTED_PAUSES).reverse(), { key: (pause) => pause.number, empty: "There has been none." }));
}

export function countObjectsOf(name) {
  [app.value, filter.value, location.hash] = [name, "", "#memory"];
  app.form.requestSubmit();
}

async function describeHistogram() {
  const { instances, bytes, classes, holder } = await histogram;
  const columns = [
    ["Class", ".code", (it) => it.name],
    ["Loader", ".quiet.optional", (it) => it.loader_name],
    ["Instances", ".number", (it) => count(it.instances)],
    ["Bytes", ".number", (it) => size(it.bytes)],
    ["", ".share.optional", (it) => bar(it.bytes, bytes)],
  ];
  return [
    element("p.summary", {}, `${holder} holds ${size(bytes)} in ${count(instances)} objects of ${count(classes.length)} classes.`),
    element("div.scrolls", { tabindex: 0, role: "group", "aria-label": "Classes" },
      table(columns, classes.filter((it) => matches(filter, it.name, it.loader_name)), { empty: "No class matches.", isFiltered: true })),
  ];
}

app.form.onsubmit = (event) => {
  event.preventDefault();
  const [path, holder] = app.value ? [appPath(app.value), app.value] : ["api/heap", "The server"];
  histogram = call("GET", `${path}/histogram`).then((answer) => ({ ...answer, holder }));
  present(find("#histogram"), describeHistogram);
};
filter.oninput = () => histogram && present(find("#histogram"), describeHistogram);
find("#collect").onclick = () => act("Collecting", () => call("POST", "api/gc"));
find("#dump").onclick = () =>
  ask("All apps pause while the dump is written. It holds every secret that is in their memory.", "Dump the heap", () =>
    act("Dumping the heap", (progress) => download("POST", "api/heap/dump", "heap.hprof", progress)));

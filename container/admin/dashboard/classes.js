// Where a class comes from, and the classes of a loader.

import { present } from "./notices.js";
import { badge, count, element, find, link, matches, offer, table } from "./page.js";
import { appPath, get } from "./server.js";

const [app, name, loader, filter] = ["#lookup-app", "#lookup-class", "#class-loader", "#class-filter"].map(find);

let known = [];
let classes = null;

export function show({ apps, loaders }) {
  known = loaders;
  offer(app, apps.filter((it) => it.state === "running").map((it) => [it.name, it.name]));
  const namesakes = Map.groupBy(loaders, (it) => it.name);
  const label = (it) => (namesakes.get(it.name).length > 1 ? `${it.name} ${it.id}` : it.name);
  const chosen = loader.value;
  // Namesakes go last: a long-running app can have thousands of loaders with one generated class each.
  offer(loader, loaders.toSorted((a, b) => namesakes.get(a.name).length - namesakes.get(b.name).length).map((it) => [it.id, label(it)]));
  if (classes && loader.value !== chosen) enter();
}

export function enter() {
  classes = get(`api/loaders/${loader.value}/classes`);
  listClasses();
}

export function listClassesOf(id) {
  [loader.value, filter.value, location.hash] = [id, "", "#classes"];
}

function listClasses() {
  const columns = [
    ["Class", ".code", (it) => link(it.name, "Look it up", () => lookUpListed(it.name))],
    ["From", ".code.quiet.optional", (it) => it.source ?? "generated"],
    ["Initialized", ".number.optional", (it) => (it.initialized ? "yes" : "no")],
  ];
  present(find("#class-list"), async () => {
    const all = await classes;
    const empty = all.length === 0 ? "This loader has defined no class yet." : `None of its ${count(all.length)} classes matches.`;
    return table(columns, all.filter((it) => matches(filter, it.name, it.source)), { empty, isFiltered: true });
  });
}

function lookUpListed(className) {
  const owner = known.find((it) => String(it.id) === loader.value)?.app;
  if ([...app.options].some((option) => option.value === owner)) app.value = owner;
  name.value = className;
  name.focus();
  name.form.requestSubmit();
}

async function lookUp() {
  const { origin, shadows, loaded, initialized } = await get(`${appPath(app.value)}/classes/${encodeURIComponent(name.value)}`);
  const state = initialized ? "initialized" : loaded ? "loaded" : "would be used";
  const columns = [
    ["Copy", "", (place) => (place === origin ? badge("good", state) : badge("warning", origin ? "shadowed" : "refused"))],
    ["Loader", "", (place) => place.loader_name],
    ["From", ".code", (place) => element("span", { title: place.url ?? false }, place.source ?? "generated")],
  ];
  return table(columns, origin ? [origin, ...shadows] : shadows, {});
}

name.form.onsubmit = (event) => {
  event.preventDefault();
  present(find("#lookup"), lookUp);
};
loader.onchange = enter;
filter.oninput = listClasses;

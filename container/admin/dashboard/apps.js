// The apps, their leaks, and deploying.

import { countObjectsOf } from "./memory.js";
import { act, ask } from "./notices.js";
import { badge, button, count, element, fill, find, link, size, table } from "./page.js";
import { appPath, call } from "./server.js";

const TONES = { running: "good", starting: "warning", failed: "bad", stopped: "quiet" };

export function show({ apps, heap, leaks, rates }) {
  const live = (app) => Object.hasOwn(heap.apps, app.name) && heap.apps[app.name].live_bytes;
  const cpu = (app) => `${Math.round(rates.get(app.name).cpu * 100)}%`;
  const columns = [
    ["App", ".name", (app) => [element("b", {}, app.name), " ", element("span.quiet", {}, app.path)]],
    ["State", "", (app) => badge(TONES[app.state], app.state)],
    ["Generation", ".number", (app) => app.generation ?? "–"],
    ["Requests", ".number", (app) => count(app.requests)],
    ["5xx", ".number", (app) => element(app.server_errors > 0 ? "span.bad" : "span", {}, count(app.server_errors))],
    ["Sessions", ".number", (app) => count(app.sessions)],
    ["Threads", ".number", (app) => count(app.threads)],
    ["CPU", ".number", (app) => [cpu(app), " ", element("span.quiet", {}, `${app.cpu_seconds.toFixed(1)} s`)]],
    ["Live heap", ".number", (app) => (live(app) ? link(size(live(app)), "Count by class", () => countObjectsOf(app.name)) : "–")],
    ["", ".actions", (app) => [
      button("Reload", `Reload ${app.name}`, () => reload(app.name)),
      button("Undeploy", `Undeploy ${app.name}`, () => undeploy(app.name)),
    ]],
  ];
  const remarks = (app) => [
    app.error && element("span.bad", {}, app.state === "running" && "An older generation still serves. ", app.error),
    app.warnings.map((warning) => element("span.warning", {}, warning)),
  ];
  fill(find("#apps"), table(columns, apps, { key: (app) => app.name, remarks, empty: "There is no app in webapps yet." }));
  find("#leak-card").hidden = leaks.length === 0;
  fill(find("#leaks"), leaks.toReversed().map(describeLeak));
}

function describeLeak({ app, generation, path, cure, held }) {
  return element("details", { key: [app, generation, ...path].join("\n"), open: held },
    element("summary", {},
      element("b", {}, `${app}#${generation}`),
      badge(held ? "bad" : "good", held ? "still held" : "let go"),
      element("span.quiet.grows", {}, cure ?? path[0])),
    element("ol.path", {}, path.map((step) => element("li", {}, step))));
}

const reload = (name) => act(`Reloading ${name}`, () => call("POST", `${appPath(name)}/reload`));

async function undeploy(name) {
  const plan = await call("GET", `${appPath(name)}/removal`).catch((error) => act(`Undeploying ${name}`, () => Promise.reject(error)));
  if (!plan) return;
  const question = [
    `Stop ${name}?`,
    ...plan.deleted.map((file) => `${file} is deleted.`),
    ...plan.kept.map(({ file, place }) => `${file} is kept in ${place}.`),
    "Its sessions end, and the files that it has written are kept.",
  ];
  ask(question.join(" "), "Undeploy", () => act(`Undeploying ${name}`, () => call("DELETE", appPath(name))));
}

async function deploy(files) {
  for (const body of [...files]) {
    await act(`Deploying ${body.name}`, async (progress) => {
      // A browser that is refused while it still sends reports only a lost connection.
      if (!/\.[wj]ar$/i.test(body.name)) throw new Error("only a .war or a .jar can be deployed");
      await call("PUT", appPath(body.name), { body, progress });
    });
  }
}

find("#choose").onclick = () => find("#file").click();
find("#file").onchange = ({ target }) => deploy(target.files).then(() => (target.value = ""));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover" && Boolean(sessionStorage.token));
    if (type === "drop" && sessionStorage.token) deploy(event.dataTransfer.files);
  });
}

// The dashboard. All that comes from the server is put into the page as text, never as markup.

const REFRESH_MS = 2000;
const SAMPLES = 90;

const find = (selector) => document.querySelector(selector);
const series = { heap: [], requests: [], classes: [] };
const shown = new Map();
let liveBytes = {};
let previous = null;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power > 1 ? 1 : 0)} ${["B", "KB", "MB", "GB"][power]}`;
}

const count = (number) => number.toLocaleString("en");
const numbers = (...texts) => texts.map((text) => element("td", "number", text));

function notify(text, className = "") {
  Object.assign(find("#notice"), { textContent: text, className });
}

async function call(method, path, body) {
  const response = await fetch(path, { method, body, headers: { Authorization: `Bearer ${sessionStorage.token}` } });
  if (response.status === 401) signOut();
  if (!response.ok) throw new Error((await response.json()).error);
  return response.headers.get("Content-Type") === "application/json" ? response.json() : response.text();
}

/** Runs what a user asked for, and says how it went. */
async function act(doing, work) {
  notify(`${doing}…`);
  try {
    await work();
    await refresh();
    notify(`${doing}: done`);
  } catch (error) {
    notify(error.message, "error");
  }
}

const appPath = (name) => `api/apps/${encodeURIComponent(name)}`;

function button(label, onclick) {
  return Object.assign(element("button", "", label), { onclick });
}

function appRows(app) {
  const reload = () => act(`Reloading ${app.name}`, () => call("POST", `${appPath(app.name)}/reload`));
  const undeploy = () =>
    confirm(`Stop ${app.name} and delete it from webapps?`) &&
    act(`Undeploying ${app.name}`, () => call("DELETE", appPath(app.name)));
  const live = liveBytes[app.name] ? size(liveBytes[app.name].live_bytes) : "–";
  const remark = (className, text) =>
    element("tr", "", Object.assign(element("td", `remark ${className}`, text), { colSpan: 10 }));
  return [
    element("tr", "", element("td", "", app.name), element("td", "", app.path), element("td", app.state, app.state),
      ...numbers(app.generation ?? "–", count(app.requests), count(app.sessions), count(app.threads),
        `${app.cpu_seconds.toFixed(1)} s`, live),
      element("td", "number", button("Reload", reload), button("Undeploy", undeploy))),
    ...(app.error ? [remark("error", app.error)] : []),
    ...app.warnings.map((warning) => remark("warning", warning)),
  ];
}

/** Siblings of one name, such as the JDK's loaders for reflection, share a row. */
function loaderRows(loaders, parents, indent) {
  const groups = [...Map.groupBy(loaders.filter((it) => parents.includes(it.parent)), (it) => it.name).values()];
  return groups.flatMap((group, index) => {
    const [first] = group;
    const sum = (key) => group.reduce((total, loader) => total + loader[key], 0);
    const [branch, below] = first.parent === null ? ["", ""] : index === groups.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    const name = indent + branch + first.name + (group.length > 1 ? ` ×${group.length}` : "");
    const row = element("tr", "", element("td", "tree", name), element("td", "", first.delegation),
      element("td", first.state, first.state),
      ...numbers(count(sum("classes")), size(sum("metadata_bytes")), size(sum("code_bytes"))));
    return [row, ...loaderRows(loaders, group.map((it) => it.id), indent + below)];
  });
}

function leakRow(leak) {
  return element("tr", "", element("td", "", `${leak.app}#${leak.generation}`), element("td", "tree", leak.path.join("\n→ ")),
    element("td", leak.held ? "error" : "", leak.held ? "still held" : (leak.cure ?? "let go")));
}

/** Leaves unchanged rows alone, so that focus and selections last. */
function fill(selector, rows) {
  const text = rows.map((row) => row.textContent).join("\n");
  if (shown.get(selector) !== text) find(selector).replaceChildren(...rows);
  shown.set(selector, text);
}

function chart(name, value, figure, caption) {
  const samples = (series[name] = [...series[name], value].slice(-SAMPLES));
  const [, figureLine, canvas, captionLine] = find(`#${name}`).children;
  [figureLine.textContent, captionLine.textContent] = [figure, caption];
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const top = Math.max(...samples, 1) * 1.1;
  const x = (index) => (width * index) / Math.max(samples.length - 1, 1);
  const pen = canvas.getContext("2d");
  pen.strokeStyle = pen.fillStyle = getComputedStyle(canvas).color;
  pen.lineWidth = 2 * devicePixelRatio;
  samples.forEach((sample, index) => pen.lineTo(x(index), (height - 1) * (1 - sample / top)));
  pen.stroke();
  pen.lineTo(x(samples.length - 1), height);
  pen.lineTo(0, height);
  pen.globalAlpha = 0.15;
  pen.fill();
}

function showCharts(metrics, apps) {
  const metric = (name) => Number(metrics.match(new RegExp(`^serval_${name} (.*)$`, "m"))[1]);
  const [used, unloaded] = [metric("heap_used_bytes"), metric("classes_unloaded_total")];
  const pauses = `${count(metric("collections_total"))} collections took ${metric("collection_seconds_total").toFixed(2)} s`;
  chart("heap", used, size(used), `of ${size(metric("heap_max_bytes"))}; ${pauses}`);
  const classes = metric("classes_loaded_total") - unloaded;
  chart("classes", classes, count(classes), `${count(unloaded)} unloaded so far`);

  // Each generation counts its requests from zero.
  const key = (app) => `${app.name}/${app.generation}`;
  const fresh = apps.reduce((total, app) => total + app.requests - (previous?.requests.get(key(app)) ?? 0), 0);
  const rate = previous ? Math.round((fresh * 1000) / (performance.now() - previous.time)) : 0;
  previous = { time: performance.now(), requests: new Map(apps.map((app) => [key(app), app.requests])) };
  chart("requests", rate, count(rate), `${count(apps.reduce((total, app) => total + app.in_flight, 0))} in flight`);
}

async function refresh() {
  const paths = ["api/apps", "api/loaders", "api/leaks", "metrics"];
  const [apps, loaders, leaks, metrics] = await Promise.all(paths.map((path) => call("GET", path)));
  find("#leak-section").hidden = leaks.length === 0;
  fill("#leaks", leaks.reverse().map(leakRow));
  fill("#apps", apps.flatMap(appRows));
  fill("#loaders", loaderRows(loaders, [null], ""));
  showCharts(metrics, apps);
}

async function keepRefreshing() {
  if (sessionStorage.token && !document.hidden) {
    await refresh().then(
      () => find("#notice").className === "error offline" && notify(""),
      (error) => notify(`The server does not answer: ${error.message}`, "error offline"));
  }
  setTimeout(keepRefreshing, REFRESH_MS);
}

function showSignedIn(signedIn) {
  find("main").hidden = find("#sign-out").hidden = !signedIn;
  find("#sign-in").hidden = signedIn;
}

function signOut() {
  sessionStorage.removeItem("token");
  showSignedIn(false);
}

async function deploy(files) {
  for (const file of [...files]) await act(`Deploying ${file.name}`, () => call("PUT", appPath(file.name), file));
}

async function dumpThreads() {
  find("#threads").textContent = await call("GET", "api/threads");
}

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = find("#token").value.trim();
  event.target.reset();
  act("Signing in", async () => {
    liveBytes = (await call("GET", "api/heap")).apps;
    showSignedIn(true);
  });
};
find("#sign-out").onclick = signOut;
find("#collect").onclick = () => act("Collecting", async () => (liveBytes = (await call("POST", "api/gc")).apps));
find("#dump").onclick = () => act("Taking a thread dump", dumpThreads);
find("#choose").onclick = () => find("#file").click();
find("#file").onchange = (event) => deploy(event.target.files).then(() => (event.target.value = ""));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop" && sessionStorage.token) deploy(event.dataTransfer.files);
  });
}

showSignedIn(Boolean(sessionStorage.token));
keepRefreshing();

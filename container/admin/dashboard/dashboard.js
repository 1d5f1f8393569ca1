// Signs in, switches views, and keeps them current.

import * as apps from "./apps.js";
import * as charts from "./charts.js";
import * as classes from "./classes.js";
import * as loaders from "./loaders.js";
import * as memory from "./memory.js";
import { act } from "./notices.js";
import { find } from "./page.js";
import { events, get } from "./server.js";
import * as threads from "./threads.js";

const REFRESH_MS = 2000;

/** Measuring the apps pauses them for a time that grows with the heap. Only a small one is measured without being asked for. */
const SMALL_HEAP_BYTES = 64 << 20;

let previous = null;
let refreshing = Promise.resolve();

/** Refreshes take turns, so that an older answer never replaces a newer one. */
function refresh(measure = false) {
  const turn = refreshing.then(() => fetchAndShow(measure));
  refreshing = turn.then(() => showOffline(null), showOffline);
  return turn;
}

async function fetchAndShow(measure) {
  const paths = { apps: "api/apps", loaders: "api/loaders", leaks: "api/leaks", heap: `api/heap?measure=${measure}` };
  const now = Object.fromEntries(await Promise.all(Object.entries(paths).map(async ([name, path]) => [name, await get(path)])));
  now.rates = new Map(now.apps.map((app) => [app.name, ratesOf(app, now.heap.time_ms)]));
  [charts, apps, loaders, classes, memory].forEach((part) => part.show(now));
  if (measure) find("#measured").textContent = `Live heap was measured at ${new Date().toLocaleTimeString()}.`;
  previous = now;
}

/** Each generation counts from zero. A short interval would give wild figures, so it repeats the last ones. */
function ratesOf(app, time) {
  const last = previous?.rates.get(app.name);
  if (!last) return { requests: 0, errors: 0, cpu: 0, app, time };
  if (time - last.time < REFRESH_MS / 2) return last;
  const before = (name) => (last.app.generation === app.generation ? last.app[name] : 0);
  const rate = (name) => (Math.max(0, app[name] - before(name)) * 1000) / (time - last.time);
  return { requests: rate("requests"), errors: rate("server_errors"), cpu: rate("cpu_seconds"), app, time };
}

function showOffline(error) {
  const hidden = !error || !sessionStorage.token;
  Object.assign(find("#offline"), { hidden, textContent: hidden ? "" : `These figures are not current: ${error.message}.` });
}

async function keepRefreshing() {
  if (sessionStorage.token && !document.hidden) await Promise.allSettled([refresh()]);
  setTimeout(keepRefreshing, REFRESH_MS);
}

function showView() {
  const tabs = [...document.querySelectorAll("nav a")];
  const current = tabs.find((tab) => tab.hash === location.hash) ?? tabs[0];
  for (const tab of tabs) {
    tab.ariaCurrent = tab === current ? "page" : null;
    find(`${tab.hash}-view`).hidden = tab !== current;
  }
  // The focus may have been in the view that is now hidden.
  if (!document.activeElement.checkVisibility()) current.focus();
  if (sessionStorage.token) ({ "#classes": classes, "#threads": threads })[current.hash]?.enter();
}

function showSignedIn(isSignedIn) {
  document.querySelectorAll(".signed-in").forEach((part) => (part.hidden = !isSignedIn));
  find("#sign-in").hidden = isSignedIn;
  if (isSignedIn) showView();
  else find("#token").focus();
}

async function signIn() {
  await Promise.allSettled([refresh()]);
  showSignedIn(Boolean(sessionStorage.token));
  if (sessionStorage.token) refreshAfterAction();
}

function refreshAfterAction() {
  Promise.allSettled([refresh(previous?.heap.used_bytes < SMALL_HEAP_BYTES)]);
}

find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  [sessionStorage.token, find("#refusal").textContent] = [find("#token").value.trim(), ""];
  event.target.reset();
  signIn();
};
find("#sign-out").onclick = () => {
  sessionStorage.removeItem("token");
  location.reload();
};
find("#measure").onclick = () => act("Measuring", () => refresh(true));
events.addEventListener("changed", refreshAfterAction);
events.addEventListener("refused", () => {
  sessionStorage.removeItem("token");
  find("#refusal").textContent = "The server does not take that token.";
  showSignedIn(false);
});
addEventListener("hashchange", showView);

if (sessionStorage.token) await signIn();
else showSignedIn(false);
setTimeout(keepRefreshing, REFRESH_MS);

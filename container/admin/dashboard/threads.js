// The threads, as they were when last asked for.

import { act, present } from "./notices.js";
import { badge, duration, element, fill, find, matches } from "./page.js";
import { download, get } from "./server.js";

/** In the order in which the threads are listed. */
const TONES = { deadlocked: "bad", blocked: "warning", runnable: "good", "timed waiting": "quiet", waiting: "quiet", idle: "quiet" };

const filter = find("#thread-filter");

let threads = null;

export function enter() {
  threads = get("api/threads?format=json").then((all) => {
    const byState = Object.keys(TONES).map((state) => [state, all.filter((thread) => stateOf(thread) === state)]);
    const counts = byState.filter(([, some]) => some.length > 0).map(([state, some]) => `${some.length} ${state}`);
    fill(find("#thread-count"), `${counts.join(", ")} at ${new Date().toLocaleTimeString()}`);
    return byState.flatMap(([, some]) => some);
  });
  list();
}

/** A pooled thread waits for work outside Java, where it counts as runnable. */
function stateOf({ deadlocked, state, stack }) {
  return deadlocked ? "deadlocked" : stack.length === 0 ? "idle" : state.toLowerCase().replace("_", " ");
}

function list() {
  present(find("#thread-list"), async () => {
    const wanted = (await threads).filter((it) => matches(filter, it.name, it.app, stateOf(it), ...it.stack));
    return wanted.length > 0 ? wanted.map(describe) : element("p.empty", {}, "No thread matches.");
  });
}

function describe(thread) {
  return element("details", { key: `thread ${thread.id}`, open: thread.deadlocked },
    element("summary", {},
      element("span.grows", {}, thread.name),
      thread.app && badge("accent", thread.app),
      element("span.quiet.number.optional", {}, `${duration(thread.cpu_seconds)} CPU`),
      element("span.state", {}, badge(TONES[stateOf(thread)], stateOf(thread)))),
    element("pre", {}, thread.stack.join("\n") || "It runs no Java code now."));
}

filter.oninput = list;
find("#take-threads").onclick = enter;
find("#save-threads").onclick = () => act("Dumping the threads", () => download("GET", "api/threads", "threads.txt"));

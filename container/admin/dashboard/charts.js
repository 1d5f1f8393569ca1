// The charts of heap, pauses and requests. Times are the server's.

import { count, duration, element, fill, find, size, total } from "./page.js";

const [SHORTEST_MS, LONGEST_MS] = [30_000, 300_000];
const [WIDTH, HEIGHT] = [300, 80];

let samples = [];
let pauses = [];

/** `rates` has each app's requests and errors a second. */
export function show({ heap, apps, rates }) {
  const [requests, errors] = ["requests", "errors"].map((name) => total([...rates.values()], (rate) => rate[name]));
  const now = { time: heap.time_ms, used: heap.used_bytes, old: heap.spaces.old.used_bytes, requests, errors };
  samples = [...samples.filter((sample) => sample.time > now.time - LONGEST_MS), now];
  const span = Math.max(SHORTEST_MS, now.time - samples[0].time);
  const x = (time) => (WIDTH * (1 - (now.time - time) / span)).toFixed(1);
  const areas = (...names) => (y) => names.flatMap((name) => {
    const line = samples.map((sample) => `${x(sample.time)},${y(sample[name])}`).join(" ");
    const area = `M${x(samples[0].time)},${HEIGHT} ${line} ${WIDTH},${HEIGHT}`;
    return [element(`path.area.${name}`, { d: area }), element(`path.line.${name}`, { d: `M${line}` })];
  });

  const young = now.used - now.old;
  draw("#heap-chart", "Heap in use", [size(now.used), `of ${size(heap.max_bytes)}`], span, {
    most: Math.max(...samples.map((sample) => sample.used)),
    label: size,
    shapes: areas("used", "old"),
    legend: { used: `young ${size(young)}`, old: `old ${size(now.old)}` },
  });

  // A busy server remembers its pauses for less time than the chart shows.
  const forgotten = pauses.filter((pause) => pause.ended_ms < heap.pauses[0]?.ended_ms);
  pauses = [...forgotten, ...heap.pauses].filter((pause) => pause.ended_ms > now.time - span);
  const longest = Math.max(0, ...pauses.map((pause) => pause.seconds));
  const kinds = ["minor", "full", "inspection"].map((kind) => [kind, pauses.filter((pause) => pause.kind === kind)]);
  const strokes = (some, y) => some.map((pause) => `M${x(pause.ended_ms)},${HEIGHT}V${Math.min(y(pause.seconds), HEIGHT - 2)}`);
  draw("#pause-chart", "Pauses", pauses.length > 0 ? [duration(longest), "at most"] : ["None", ""], span, {
    most: longest || 0.001,
    label: duration,
    shapes: (y) => kinds.map(([kind, some]) => element(`path.strokes.${kind}`, { d: strokes(some, y).join("") })),
    legend: Object.fromEntries(kinds.map(([kind, some]) => [kind, `${count(some.length)} ${kind}`])),
  });

  const rate = (number) => count(number < 10 ? Math.round(number * 10) / 10 : Math.round(number));
  draw("#request-chart", "Requests", [rate(requests), "a second"], span, {
    most: Math.max(1, ...samples.map((sample) => sample.requests)),
    label: rate,
    shapes: areas("requests", ...(samples.some((sample) => sample.errors > 0) ? ["errors"] : [])),
    legend: { requests: `${count(total(apps, (app) => app.in_flight))} in flight`, errors: `${rate(errors)} a second with 5xx` },
  });
}

/** `shapes` is given the function from a value to its height. */
function draw(selector, title, [figure, unit], span, { most, label, shapes, legend }) {
  const y = (value) => (HEIGHT - 1 - ((HEIGHT - 2) * value) / most).toFixed(1);
  const period = span < 120_000 ? `${Math.round(span / 1000)} s` : `${Math.round(span / 60_000)} min`;
  fill(find(selector),
    element("h2", {}, title),
    element("p.figure", {}, figure, " ", element("span.quiet", {}, unit)),
    element("p.scale", {}, element("span", {}, `last ${period}`), element("span", {}, `peak ${label(most)}`)),
    element("svg.chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true }, shapes(y)),
    element("p.legend", {}, Object.entries(legend).map(([name, text]) => element(`span.${name}`, {}, text))));
}

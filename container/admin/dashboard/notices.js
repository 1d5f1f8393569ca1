// Asks the user before an action, and says how it went.

import { button, element, fill, find } from "./page.js";

const DONE_MS = 4000;

/** Runs `work`, which is given a function for reporting its progress from 0 to 1. A failure stays until it is dismissed. */
export async function act(doing, work) {
  const [notice, meter] = [element("div.notice", {}), element("progress", {})];
  notice.append(element("p", {}, `${doing}…`), meter);
  find("#notices").append(notice);
  try {
    await work((part) => (part < 1 ? meter.setAttribute("value", part) : meter.removeAttribute("value")));
    fill(notice, element("p.good", {}, `${doing}: done`));
    setTimeout(() => notice.remove(), DONE_MS);
  } catch (error) {
    fill(notice, element("p.bad", {}, `${doing} failed: ${error.message}`), button("×", "Dismiss", () => notice.remove()));
  }
}

/** Fills `place` with what `work` gives, or with why it failed. Of overlapping calls for one place, the latest counts. */
export async function present(place, work) {
  const asked = (place.asked = {});
  place.ariaBusy = true;
  const shown = await work().catch((error) => element("p.empty.bad", {}, error.message));
  if (place.asked !== asked) return;
  place.ariaBusy = false;
  fill(place, shown);
}

/** Runs `action` if the user agrees. */
export function ask(question, verb, action) {
  find("#question").textContent = question;
  Object.assign(find("#agree"), { textContent: verb, onclick: action });
  find("dialog").showModal();
}

// Chooses the page for the address.

import { blockPage } from "./block.js";
import { blocksPage } from "./blocks.js";
import { datesPage } from "./dates.js";
import { button, fill, h, notice, toast } from "./dom.js";
import { plainWords } from "./forms.js";
import { improvePage } from "./improve.js";
import { about, refreshAbout } from "./models.js";
import { reviewPage } from "./review.js";
import { setPage } from "./set.js";
import { setsPage } from "./sets.js";

// By section, and then by the number of names that follow it.
const PAGES = {
  count: [setsPage, setPage, reviewPage],
  improve: [improvePage],
  survey: [blocksPage, blockPage],
  dates: [datesPage],
};
const main = document.querySelector("main");
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  let content;
  try {
    const [section = "count", ...names] = location.hash.split("/").slice(1).map(decodeURIComponent);
    for (const tab of document.querySelectorAll("nav a"))
      tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
    if (names.length < 2 || !about.models) await refreshAbout();
    content = await (PAGES[section]?.[names.length] ?? setsPage)(signal, ...names);
  } catch (error) {
    content = [
      h("h1", "This page cannot be shown"),
      notice(error.message, "problem"),
      h(
        "div.actions",
        button("Try again", show),
        button("Go back", () => history.back()),
      ),
    ];
  }
  if (signal.aborted) return;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(main, content);
  document.title = `${main.querySelector("h1").textContent} · cropload`;
  fill(
    document.querySelector("footer"),
    about.folder &&
      `Your work is kept in ${about.folder}. Nothing is sent to the internet. cropload ${about.version}.`,
  );
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  main.querySelector("[data-focus]")?.focus();
}

addEventListener("hashchange", show);
addEventListener("unhandledrejection", ({ reason }) => toast(plainWords(reason.message), "problem"));
show();

// The photos of a set as a gallery, built a screenful at a time.

import { address } from "./api.js";
import { button, capital, counted, fill, h, link, number } from "./dom.js";
import { field, plainWords, select } from "./forms.js";

const AT_A_TIME = 48;
const ORDERS = { doubt: "Doubtful first", name: "By name" };
const views = new Map(); // by set: how its list stood when it was left

/** The names of the photos that can be reviewed, as the list last showed them. */
export const reviewOrder = (set) => views.get(set)?.names;

/** Tells the list which photo to return to. */
export const noteVisit = (set, photo) => Object.assign(views.get(set) ?? {}, { visited: photo });

export class PhotoList {
  #gallery = h("div.gallery");
  #more = button("Show more", () => this.#extend());
  #empty = h("p.muted");
  #cards = new Map();
  #shown = AT_A_TIME;

  constructor(set, discard) {
    Object.assign(this, { set, discard, photos: [] });
    if (!views.has(set)) views.set(set, { order: "doubt", search: "" });
    const view = (this.view = views.get(set));
    const change = (key) => (event) => {
      view[key] = event.target.value;
      this.#shown = AT_A_TIME;
      this.#arrange();
    };
    const search = h("input", {
      type: "search",
      value: view.search,
      placeholder: "Name or tag",
      oninput: change("search"),
    });
    const controls = h(
      "div.fields",
      field("Find", search),
      field("Order", select(ORDERS, view.order, { onchange: change("order") })),
    );
    this.element = h("section.photos", h("h2", "Photos"), controls, this.#empty, this.#gallery, this.#more);
    new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#extend(), {
      rootMargin: "800px",
    }).observe(this.#more);
  }

  /** `photos` are in order of name. */
  show(photos, words) {
    Object.assign(this, { photos, words });
    this.element.hidden = !photos.length;
    this.#arrange();
  }

  #arrange() {
    const search = this.view.search.trim().toLowerCase();
    this.listed = this.photos.filter((photo) =>
      [photo.name, tagText(photo), photo.note, photo.review, photo.copyOf]
        .join(" ")
        .toLowerCase()
        .includes(search),
    );
    if (this.view.order === "doubt") this.listed.sort((a, b) => (b.doubt ?? -1) - (a.doubt ?? -1));
    this.view.names = this.listed.filter((photo) => photo.status !== "failed").map((photo) => photo.name);
    this.#empty.textContent = this.listed.length
      ? "Open a photo to see what was found, and to correct it."
      : "No photo matches.";
    this.#draw();
  }

  #extend() {
    this.#shown += AT_A_TIME;
    this.#draw();
  }

  #draw() {
    const [focused, cards] = [document.activeElement, new Map()];
    for (const photo of this.listed.slice(0, this.#shown)) {
      const content = JSON.stringify([photo, this.words]);
      cards.set(content, this.#cards.get(content) ?? this.#card(photo));
    }
    this.#cards = cards;
    fill(this.#gallery, [...cards.values()]);
    if (this.#gallery.contains(focused)) focused.focus({ preventScroll: true });
    this.#more.hidden = this.#shown >= this.listed.length;
  }

  #card(photo) {
    const { name, status, key, review } = photo;
    const isRead = photo.count != null;
    const picture = isRead
      ? h("img", {
          loading: "lazy",
          decoding: "async",
          alt: "",
          src: address(["sets", this.set, "thumbnail"], { photo: name, key }),
        })
      : h("div.blank", status === "failed" ? "Cannot be read" : "Waiting to be counted");
    const size = photo.fruit_diameter_mm && ` · ${number(photo.fruit_diameter_mm, 1)} mm`;
    const content = [
      picture,
      review && h(`span.badge.${review}`, capital(review)),
      isRead &&
        h("b", counted(photo.count, this.words.fruit, this.words.fruits), size && h("span.muted", size)),
      h("span", name),
      photo.tags && h(tagText(photo) ? "small" : "small.warning", tagText(photo) || "No tags for this photo"),
      photo.copyOf && h("small.warning", photo.copyOf),
      photo.note && h(`small.${status}`, plainWords(photo.note)),
    ];
    const opener =
      status === "failed"
        ? h("div", content)
        : h(
            "a",
            { href: link("count", this.set, name), "data-focus": name === this.view.visited ? "" : null },
            content,
          );
    return h(
      "div.photo",
      opener,
      h(
        "button.remove",
        { "aria-label": `Remove ${name}`, title: "Remove", onclick: () => this.discard(name) },
        "×",
      ),
    );
  }
}

function tagText(photo) {
  const given = Object.entries(photo.tags ?? {}).filter(([, value]) => value);
  return given.map(([tag, value]) => `${tag} ${value}`).join(" · ");
}

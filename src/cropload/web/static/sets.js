// The first page: a place to drop photos, and the sets so far.

import { address, call, get } from "./api.js";
import { counted, fill, h, link, notice } from "./dom.js";
import { field } from "./forms.js";
import { about, cropField, modelName } from "./models.js";
import { dropZone } from "./transfers.js";

/** Photos dropped here, for their new set's page to upload. */
export const handedOver = new Map();

export async function setsPage() {
  const sets = await get(["sets"]);
  const last = localStorage.getItem("model");
  const crop = cropField(about.models.some(({ id }) => id === last) ? last : "grape");
  const name = h("input", { placeholder: freeName(sets), "aria-label": "Name" });
  const message = h("div", { role: "alert" });

  async function begin(files) {
    try {
      const made = await call("POST", address(["sets"]), {
        name: name.value.trim() || name.placeholder,
        model: crop.read(),
      });
      localStorage.setItem("model", crop.read());
      handedOver.set(made.name, files);
      location.hash = link("count", made.name);
    } catch (error) {
      fill(message, notice(error.message, "problem"));
    }
  }

  const entry = (set) =>
    h(
      "a.entry",
      { href: link("count", set.name) },
      h("b", set.name),
      h("span", set.problem ?? `${counted(set.photos, "photo")} · ${modelName(set.model)}`),
    );
  return [
    h("h1", "Count fruit in photos"),
    h(
      "p.muted",
      "Add photos, and cropload finds and measures the fruit in each. You can then correct it by clicking.",
    ),
    h("div.fields", crop, field("Name", name, "For this set of photos: a block, a trial or a day.")),
    dropZone("Drop photos or a folder here", about.uploads.photo, begin, { folders: true }),
    message,
    sets.length > 0
      ? [h("h2", "Your sets of photos"), h("div.entries", sets.map(entry))]
      : [
          h("h2", "For a good count"),
          h(
            "ul",
            h("li", "Take sharp photos by daylight, close enough to tell the fruit apart."),
            h(
              "li",
              "For sizes in millimetres, ",
              h("a", { href: address(["marker.pdf"]) }, "print the marker"),
              " and have it in each photo, beside the fruit.",
            ),
            h("li", "Use the original files: messaging apps shrink them."),
          ),
        ],
  ];
}

function freeName(sets) {
  const today = new Date().toLocaleDateString("en-GB", { day: "numeric", month: "long", year: "numeric" });
  let name = today;
  for (let number = 2; sets.some((set) => set.name === name); number++) name = `${today} (${number})`;
  return name;
}

// The form for a set's crop, scale and tags.

import { address, call, upload } from "./api.js";
import { h } from "./dom.js";
import { choice, field, form, numberField, submitButton } from "./forms.js";
import { about, cropField } from "./models.js";

/** Scales that need only one number, as options of a `choice`. */
export function simpleScales(scale) {
  const sheet = (paper, text) => h("a", { href: address(["marker.pdf"], { paper }) }, text);
  return {
    marker_mm: {
      text: "The printed marker is in the photo",
      fields: {
        marker_mm: numberField("Side of the black square (mm)", scale.marker_mm ?? 80, { needed: true }),
      },
      help: [
        "Print the marker on ",
        sheet("a4", "A4"),
        " or ",
        sheet("letter", "US Letter"),
        " at 100%, and fix it flat beside the fruit.",
      ],
    },
    mm_per_px: {
      text: "I know the millimetres per pixel",
      fields: {
        mm_per_px: numberField("Millimetres per pixel", scale.mm_per_px, {
          needed: true,
          hint: "At the fruit's distance.",
        }),
      },
    },
  };
}

function scaleChoice(scale) {
  const focal = () =>
    numberField("Focal length (mm, 35 mm equivalent)", scale.focal_35mm, {
      hint: "Only if the photos do not record it.",
    });
  const { marker_mm, mm_per_px } = simpleScales(scale);
  const offsetHint =
    "Leave it empty if the fruit lies on the marker's board. 0 if it hangs level with the marker.";
  marker_mm.fields.marker_offset_mm = numberField(
    "Fruit in front of the marker (mm)",
    scale.marker_offset_mm,
    { hint: offsetHint },
  );
  marker_mm.fields.focal_35mm = focal();
  const distance = numberField("Camera to fruit (mm)", scale.distance_mm, {
    needed: true,
    units: { mm: 1, cm: 10, m: 1000, in: 25.4 },
  });
  const options = {
    none: { text: "No scale: sizes in pixels" },
    marker_mm,
    distance_mm: {
      text: "I know the camera's distance",
      fields: { distance_mm: distance, focal_35mm: focal() },
    },
    mm_per_px,
  };
  return choice("Scale", options, Object.keys(options).find((key) => key in scale) ?? "none");
}

function tagChoice(name, settings) {
  const { table } = about.uploads;
  const pattern = h("input", { value: settings.pattern || "{block}_R{row}_V{plant}", spellcheck: false });
  const file = h("input", { type: "file", accept: table.suffixes.join() });
  const chosenFile = () => {
    if (!file.files.length && !settings.table) throw new Error("Choose the table that you filled in.");
    return file.files[0] ?? settings.table;
  };
  const options = {
    none: { text: "None: each photo is one plant" },
    table: {
      text: "From a table that I fill in",
      fields: {
        table: Object.assign(field("Your table", file, settings.table && `Now: ${settings.table}`), {
          read: chosenFile,
        }),
      },
      help: [
        h("a", { href: address(["sets", name, "sheet"]) }, "Download the list of your photos"),
        `, fill in the columns that you need or add your own, and choose it here. ${table.formats}, up to ${table.most_mb} MB.`,
      ],
    },
    pattern: {
      text: "From the photos' names",
      fields: {
        pattern: Object.assign(field("How the names are built", pattern), {
          read: () => pattern.value.trim(),
        }),
      },
      help: "{block}_R{row}_V{plant} reads North_R3_V12.jpg. Any word in braces is a tag, such as {side} or {genotype}, and * stands for anything.",
    },
  };
  return choice("Plant tags", options, settings.table ? "table" : settings.pattern ? "pattern" : "none");
}

export function settingsForm(name, settings, onSaved) {
  const [crop, scale, tags] = [
    cropField(settings.model),
    scaleChoice(settings.scale),
    tagChoice(name, settings),
  ];
  async function save() {
    const given = Object.entries(scale.read()).filter(([, value]) => value != null);
    const changes = {
      revision: settings.revision,
      model: crop.read(),
      scale: Object.fromEntries(given),
      pattern: "",
      table: "",
      ...tags.read(),
    };
    if (changes.table instanceof File) {
      changes.table = (
        await upload(
          address(["sets", name, "table"], { file: changes.table.name }),
          changes.table,
          about.uploads.table,
        )
      ).name;
    }
    await call("PATCH", address(["sets", name]), changes);
    onSaved();
  }
  return form(
    save,
    h("div.fields", crop),
    scale,
    tags,
    h("div.actions", submitButton("Save"), h("small", "Your corrections are kept, whatever you change.")),
  );
}

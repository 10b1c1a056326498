// Building pages. Text only ever becomes text nodes, never markup.

/** An element. `tag` may carry classes, as in "p.muted". Children that are false, null or "" are skipped. */
export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, children);
  for (const [key, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const button = (text, onclick, kind = "plain") =>
  h(`button.${kind}`, { type: "button", onclick }, text);
export const notice = (text, kind = "caution") => text && h(`p.notice.${kind}`, text);
export const card = (value, ...captions) =>
  h(
    "div.card",
    h("b", value),
    captions.map((text) => text && h("span", text)),
  );

export function leadCard(...content) {
  const element = card(...content);
  element.classList.add("lead");
  return element;
}

export function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  return h("div.scroll", h("table", head, h("tbody", rows)));
}

export const cells = (...content) =>
  h(
    "tr",
    content.map((each) => h("td", each)),
  );

export function toast(text, kind = "plain") {
  const element = h(`p.${kind}`, { onclick: () => element.remove() }, text);
  document.querySelector(".toasts").append(element);
  setTimeout(() => element.remove(), kind === "plain" ? 5000 : 15000);
}

/** A modal dialog. Resolves to whether `action`, if there is one, was pressed. */
export function ask(title, content, action) {
  return new Promise((resolve) => {
    const dialog = h(
      "dialog",
      { "aria-label": title },
      h("h2", title),
      content,
      h(
        "div.actions",
        action && button(action, () => dialog.close("yes"), "primary"),
        button(action ? "Cancel" : "Close", () => dialog.close()),
      ),
    );
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}

export function number(value, digits = 0) {
  if (value == null) return "–";
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The address of one of the app's pages. */
export const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

export const reopenPage = () => dispatchEvent(new HashChangeEvent("hashchange"));

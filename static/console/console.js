// Conveniences only: every page works without this file.

function labelCells() {
  for (const table of document.querySelectorAll("table")) {
    const headings = [...(table.tHead?.rows[0]?.cells ?? [])].map((cell) => cell.textContent.trim());
    for (const cell of table.querySelectorAll(":scope > * > tr > td:not([data-label], [colspan])")) {
      if (headings[cell.cellIndex]) cell.dataset.label = headings[cell.cellIndex];
    }
  }
}

// An amount with fewer places than its column's longest gets unseen digits, so that $18.38 lines up with $0.9736.
function alignAmounts() {
  for (const table of document.querySelectorAll("table")) {
    const amounts = [...table.querySelectorAll("td.num:not([data-pad])")]
      .map((cell) => [cell, cell.textContent.match(/\$[\d,]+\.(\d{2,4})\s*$/)?.[1].length])
      .filter(([, places]) => places);
    const most = [];
    for (const [cell, places] of amounts) most[cell.cellIndex] = Math.max(most[cell.cellIndex] ?? 0, places);
    for (const [cell, places] of amounts) cell.dataset.pad = "0".repeat(most[cell.cellIndex] - places);
  }
}

for (const tidy of [labelCells, alignAmounts]) {
  tidy();
  document.addEventListener("htmx:afterSwap", tidy);
}

async function copy(button) {
  const code = button.closest(".code").querySelector("pre");
  getSelection().selectAllChildren(code);
  // Browsers offer the clipboard only over HTTPS and on loopback.
  button.textContent = await navigator.clipboard?.writeText(code.textContent).then(() => "Copied", () => null) ?? "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
});

function disableOther(box) {
  box.form.elements[box.dataset.disables].disabled = box.checked;
}
document.querySelectorAll("[data-disables]").forEach(disableOther);

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-disables]")) disableOther(target);
  if (target.matches("[data-tick-all]")) {
    for (const box of target.form.querySelectorAll(`[name="${target.dataset.tickAll}"]`)) box.checked = target.checked;
  }
});

// A whole key that is pasted into a filter is cut down to its hint, since a URL ends up in logs and in history.
document.addEventListener("submit", ({ target }) => {
  if (target.getAttribute("method") !== "get") return;
  for (const input of target.querySelectorAll("input")) {
    input.value = input.value.replace(/(sb_[a-z]+_[0-9a-f]{4})[0-9a-f]+/g, "$1");
  }
});

// A double click must not add to a limit twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 5000);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

// Figures that have stopped refreshing must not pass for live ones.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) document.getElementById("offline").hidden = true;
});
for (const failure of ["htmx:sendError", "htmx:responseError", "htmx:timeout"]) {
  document.addEventListener(failure, () => (document.getElementById("offline").hidden = false));
}

// A refresh waits while the tab is hidden, or while text in it is selected for copying.
document.addEventListener("htmx:beforeRequest", (event) => {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && event.target.contains(selection.anchorNode);
  if (event.target.matches(".live") && (document.hidden || selecting)) event.preventDefault();
});

// htmx hands the focus back by id. Whatever has none gets it back by its place.
const focusable = () => [...document.querySelectorAll("main :is(a, button)")];
let place = -1;
document.addEventListener("htmx:beforeSwap", () => (place = focusable().indexOf(document.activeElement)));
document.addEventListener("htmx:afterSwap", () => {
  if (place >= 0 && document.activeElement === document.body) focusable()[place]?.focus({ preventScroll: true });
});

// A refresh must not move what is being read in a box that scrolls.
let scrolled = 0;
document.addEventListener("htmx:beforeSwap", () => (scrolled = document.getElementById("work")?.scrollTop ?? 0));
document.addEventListener("htmx:afterSwap", () => document.getElementById("work")?.scrollTo({ top: scrolled, behavior: "instant" }));

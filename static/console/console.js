// Conveniences only: every page works without this file.

function labelCells() {
  for (const table of document.querySelectorAll("table")) {
    const headings = [...(table.tHead?.rows[0]?.cells ?? [])].map((cell) => cell.textContent.trim());
    for (const cell of table.querySelectorAll(":scope > * > tr > td:not([data-label], [colspan])")) {
      if (headings[cell.cellIndex]) cell.dataset.label = headings[cell.cellIndex];
    }
  }
}

// Fractions of a cent hang in the margin, so that $0.9736 lines up with $18.38.
function alignAmounts() {
  for (const { firstChild: text } of document.querySelectorAll("td.num")) {
    const found = text?.data?.match(/^(\s*-?\$[\d,]+\.\d\d)\d\d?\s*$/);
    if (found && !(text.nextSibling instanceof Text)) {
      const className = found[1].endsWith("$0.00") ? "fine" : "fine muted";
      const fine = Object.assign(document.createElement("span"), { className });
      fine.append(text.splitText(found[1].length));
      text.after(fine);
    }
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

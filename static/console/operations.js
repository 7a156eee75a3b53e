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

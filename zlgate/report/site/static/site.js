"use strict";

const filter = document.getElementById("filter");
const hover = document.getElementById("hover");

// An element's data-name has a name on each line. One of them must hold every word.
filter.hidden = false;
filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  const named = [...document.querySelectorAll("[data-name]")];
  for (const element of named) {
    const names = element.dataset.name.toLowerCase().split("\n");
    element.hidden = !names.some((name) => words.every((word) => name.includes(word)));
  }
  document.getElementById("nothing").hidden = named.some((element) => !element.hidden);
});

// Every chart over commits spans all of COMMITS, evenly.
function commitUnder(event) {
  if (!event.target.matches(".canvas")) return null;
  const box = event.target.getBoundingClientRect();
  return COMMITS[Math.round(((event.clientX - box.left) / box.width) * (COMMITS.length - 1))];
}

document.addEventListener("pointermove", (event) => {
  const commit = commitUnder(event);
  hover.hidden = !commit;
  if (!commit) return;
  hover.textContent = commit[1];
  hover.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 380))}px`;
  hover.style.top = `${event.clientY + 16}px`;
});

document.addEventListener("click", (event) => {
  const commit = commitUnder(event);
  if (commit) location.href = commit[0];
});

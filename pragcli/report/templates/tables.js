// A table that is wider than its place stays stacked: each row is a block of labelled figures.
function fitTables() {
  for (const place of document.querySelectorAll(".table")) {
    place.classList.remove("stacked");
    place.classList.toggle("stacked", place.scrollWidth > place.clientWidth);
  }
}

addEventListener("resize", fitTables);
addEventListener("toggle", fitTables, true);
addEventListener("afterprint", fitTables);
addEventListener("beforeprint", () => {
  for (const place of document.querySelectorAll(".table")) place.classList.add("stacked");
});
fitTables();

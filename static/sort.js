/** Sorts a table of results by the column whose heading is pressed. Cells without a figure always come last. */

/** @type {(cell: HTMLTableCellElement, numeric: boolean) => number | string} */
const keyOf = (cell, numeric) => (numeric ? Number(cell.dataset.value ?? NaN) : (cell.textContent ?? "").trim());

document.addEventListener("click", ({ target }) => {
  const heading = /** @type {HTMLElement} */ (target).closest(".results thead button")?.closest("th");
  const table = heading?.closest("table");
  if (!heading || !table) return;
  const numeric = heading.classList.contains("n");
  // Scores start with the highest, and places and names with the first.
  const first = numeric && heading.textContent !== "#" ? "descending" : "ascending";
  const order = heading.ariaSort !== first ? first : first === "ascending" ? "descending" : "ascending";
  for (const other of table.querySelectorAll("th")) other.ariaSort = other === heading ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const rows = [...table.tBodies[0].rows].sort((...pair) => {
    const [a, b] = pair.map((row) => keyOf(row.cells[heading.cellIndex], numeric));
    if (typeof a === "string" || typeof b === "string") return sign * String(a).localeCompare(String(b));
    return Number(Number.isNaN(a)) - Number(Number.isNaN(b)) || sign * (a - b) || 0;
  });
  table.tBodies[0].append(...rows);
});

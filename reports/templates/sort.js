// A click on a heading sorts by its column, a second reverses that, and a third restores the study's order.
for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headings = [...table.tHead.lastElementChild.cells];
  headings.forEach((heading, column) => {
    const numeric = heading.classList.contains("number");
    const orders = numeric ? ["descending", "ascending"] : ["ascending", "descending"];
    heading.addEventListener("click", () => {
      const order = orders[orders.indexOf(heading.getAttribute("aria-sort")) + 1];
      for (const other of headings) other.removeAttribute("aria-sort");
      if (order) heading.setAttribute("aria-sort", order);
      const sign = order === "ascending" ? 1 : -1;
      const compare = (first, second) => {
        const [a, b] = [first.cells[column], second.cells[column]];
        if (!numeric) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
        const [x, y] = [a.dataset.value, b.dataset.value];
        // Missing values go last in either order.
        return x === undefined || y === undefined ? (x === undefined) - (y === undefined) : sign * (x - y);
      };
      body.append(...(order ? [...original].sort(compare) : original));
    });
  });
}

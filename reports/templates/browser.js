// Two rows side by side on the images where they disagree, the largest disagreement first.
for (const section of document.querySelectorAll(".browser")) {
  const { rows, first, pairs, images } = JSON.parse(section.querySelector("script").textContent);
  const sides = [...section.querySelector(".pair").children];
  const menus = sides.map((side) => side.querySelector("select"));
  let place = 0;

  const add = (svg, tag, attributes) => {
    const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  };

  const draw = (side, image, row) => {
    const svg = side.querySelector("svg");
    svg.replaceChildren();
    svg.style.display = image ? "" : "none";
    side.querySelector("p").textContent = "";
    if (!image) return;
    const [x, y, width, height] = image.window;
    svg.setAttribute("viewBox", image.window.join(" "));
    add(svg, "image", { href: image.picture, x, y, width, height, preserveAspectRatio: "none" });
    ["hit", "alarm", "miss"].forEach((kind, at) => {
      for (const [x, y, width, height] of image.boxes[row][at]) add(svg, "rect", { class: kind, x, y, width, height });
    });
    const [hits, alarms, misses] = image.boxes[row].map((boxes) => boxes.length);
    side.querySelector("p").textContent = `Hits: ${hits}. False alarms: ${alarms}. Misses: ${misses}.`;
  };

  const show = (step) => {
    const chosen = menus.map((menu) => menu.selectedIndex);
    const { total, order } = pairs[[...chosen].sort((a, b) => a - b).join()] ?? { total: 0, order: [] };
    place = step && order.length ? (place + step + order.length) % order.length : 0;
    const image = images[order[place]];
    sides.forEach((side, at) => draw(side, image, chosen[at]));
    const count = `They disagree on ${total} test image${total === 1 ? "" : "s"}`;
    const held = order.length < total ? `, and this page holds ${order.length}.` : ".";
    const shown = image ? `${place + 1} of ${order.length}: ${image.part ? "part of " : ""}${image.name}. ` : "";
    section.querySelector("output").textContent = shown + count + held;
  };

  menus.forEach((menu, at) => {
    menu.append(...rows.map((row) => new Option(row)));
    menu.selectedIndex = first[at];
    menu.addEventListener("change", () => show(0));
  });
  for (const button of section.querySelectorAll("button")) {
    button.addEventListener("click", () => show(Number(button.dataset.step)));
  }
  show(0);
}

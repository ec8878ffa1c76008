// Draws the page and follows the user's clicks. Names come from the inputs, so they reach the page
// only as text nodes and tooltips, never as markup.

const MAX_ROWS = 200;
const LABEL_HEIGHT = 18;
const SHADES = 4;

const byId = (id) => document.getElementById(id);
let trail = [makeRoot(false)]; // from the image to the node that fills the treemap
let chosen;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function button(className, onClick, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", onClick);
  return made;
}

function tint(target, section) {
  target.style.setProperty("--hue", section.hue);
  return target;
}

function formatSize(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; size >= 1024; unit++) size /= 1024;
  return `${+size.toFixed(size < 100 ? 1 : 0)} ${units[unit]}`;
}

const exactSize = (size) => `${size.toLocaleString("en")} ${size === 1 ? "byte" : "bytes"}`;
const percent = (part, whole) => `${whole ? ((100 * part) / whole).toFixed(1) : 0}%`;
const hexadecimal = (address, digits = 0) => `0x${address.toString(16).padStart(digits, "0")}`;
const ancestry = (node) => (node.parent ? [...ancestry(node.parent), node] : [node]);

function describeAddress(node) {
  const address = node.value ?? addressOf(node);
  if (address === undefined) return "";
  const section = sectionOf(node);
  const shift = section.file_size ? section.loadAddress - section.address : 0n;
  return hexadecimal(address) + (shift ? `, loaded at ${hexadecimal(address + shift)}` : "");
}

function describeHome(node) {
  if (!node.parent) return node.place;
  return `${sectionOf(node).name}${node.parent.path ? ` of ${node.parent.components.at(-1)}` : ""}`;
}

const describeReason = (node) => (node.reason ? `extracted because ${node.reason}` : "");

function tooltip(node) {
  const facts = [exactSize(node.size), describeHome(node), describeAddress(node), describeReason(node)];
  return [node.path ?? node.name, ...facts].filter(Boolean).join("\n");
}

// Zooms into a node, or for a symbol into its file.
function reveal(node) {
  if (node.kind === "assignment") return;
  if (node.kind === "lump") {
    const isCurrent = node.owner === trail.at(-1);
    if (!isCurrent) reveal(node.owner);
    trail.push(node);
  } else {
    if (!sectionOf(node).isLoaded) byId("everything").checked = true;
    const isLeaf = node.offset !== undefined;
    const isInView = isLeaf && trail.at(-1).children?.includes(node);
    if (!isInView) trail = [makeRoot(byId("everything").checked), ...ancestry(isLeaf ? node.parent : node)];
  }
  chosen = node;
  draw();
}

function zoomOut(depth) {
  trail = trail.slice(0, Math.max(depth, 1));
  chosen = undefined;
  draw();
}

function drawCells(container, parent, area, level) {
  const nodes = lumpSmallNodes(childrenOf(parent), area.width * area.height, parent);
  squarify(nodes, area).forEach((box, index) => {
    const node = nodes[index];
    const cell = element("div", node.offset !== undefined ? "cell leaf" : "cell");
    cell.style.cssText = `left:${box.x}px;top:${box.y}px;width:${box.width}px;height:${box.height}px`;
    cell.style.setProperty("--level", Math.min(level, SHADES));
    cell.classList.toggle("chosen", node === chosen);
    cell.classList.toggle("hatched", node.kind === "lump" || node.name === "<padding>");
    tint(cell, sectionOf(node.kind === "lump" ? node.children[0] : node));
    cell.title = tooltip(node);
    cell.addEventListener("click", (event) => {
      event.stopPropagation();
      reveal(node);
    });
    if (box.width > 30 && box.height > LABEL_HEIGHT) {
      const name = node.kind === "file" ? baseName(node.name) : node.name;
      const size = box.width > 7 * name.length + 64 ? formatSize(node.size) : "";
      cell.append(element("div", "label", name, " ", element("span", "faint", size)));
    }
    const inside = { x: 2, y: LABEL_HEIGHT, width: box.width - 5, height: box.height - LABEL_HEIGHT - 3 };
    const isPlain = node.kind === "lump" || node.name === "<padding>";
    if (!isPlain && inside.width > 56 && inside.height > 30) {
      drawCells(cell, node, inside, level + 1);
    }
    container.append(cell);
  });
}

function drawTreemap() {
  const treemap = byId("treemap");
  const area = { x: 0, y: 0, width: treemap.clientWidth, height: treemap.clientHeight };
  treemap.replaceChildren();
  drawCells(treemap, trail.at(-1), area, 0);
}

function drawRows(caption, nodes, detailOf) {
  const shown = nodes.slice(0, MAX_ROWS);
  if (nodes.includes(chosen) && !shown.includes(chosen)) shown.push(chosen);
  byId("caption").textContent = caption + (nodes.length > MAX_ROWS ? `; the first ${MAX_ROWS} are listed` : "");
  byId("rows").replaceChildren(
    ...shown.map((node) => {
      const row = button(
        node === chosen ? "row chosen" : "row",
        () => reveal(node),
        element("span", "name", node.name),
        element("span", "size", node.kind === "assignment" ? "" : formatSize(node.size)),
        element("span", "size faint", node.kind === "assignment" ? "" : percent(node.size, trail[0].size)),
        element("span", "name detail faint", detailOf(node)),
      );
      row.title = tooltip(node);
      return row;
    }),
  );
  const list = byId("rows");
  const row = list.querySelector(".chosen");
  list.scrollTop = row ? row.offsetTop - list.offsetTop - list.clientHeight / 2 : 0;
}

function drawListing() {
  const query = byId("search").value.trim();
  const current = trail.at(-1);
  if (!query) {
    drawRows(`${current.path ?? current.name}: ${exactSize(current.size)}`, childrenOf(current), (node) =>
      describeAddress(node) || describeReason(node),
    );
    return;
  }
  const found = search(query);
  drawRows(`${found.length} ${found.length === 1 ? "match" : "matches"}`, found, (node) =>
    [describeHome(node), describeAddress(node)].filter(Boolean).join(" · "),
  );
}

function draw() {
  byId("trail").replaceChildren(
    ...trail.map((node, index) => {
      const step = button("", () => zoomOut(index + 1), node.name);
      step.disabled = index === trail.length - 1;
      return step;
    }),
    element("span", "faint", describeReason(trail.at(-1))),
  );
  drawTreemap();
  drawListing();
}

function drawRegion(region) {
  const origin = BigInt(region.origin);
  const scale = 100 / Math.max(region.length, region.used, 1);
  const bar = element("div", "bar");
  const addSpan = (section, address, className) => {
    const span = tint(button(className, () => reveal(section)), section);
    span.style.left = `${Number(address - origin) * scale}%`;
    span.style.width = `${section.size * scale}%`;
    span.title = tooltip(section);
    bar.append(span);
  };
  for (const section of sections.filter((each) => each.size)) {
    if (section.region === region.name) addSpan(section, section.address, "tinted");
    if (section.load_region === region.name && section.file_size && section.loadAddress !== section.address) {
      addSpan(section, section.loadAddress, "tinted hatched");
    }
  }
  const excess = region.used - region.length;
  let usage = `${formatSize(region.used)} of ${formatSize(region.length)} (${percent(region.used, region.length)})`;
  if (excess > 0) {
    usage += `, over by ${exactSize(excess)}`;
    bar.appendChild(element("div", "excess")).style.width = `${excess * scale}%`;
  }
  const name = element("span", "name", element("b", "", region.name), ` at ${region.origin}`);
  const heading = element("p", "", name, element("span", "usage size", usage));
  byId("regions").append(element("div", excess > 0 ? "region overflowed" : "region", heading, bar));
}

function drawSpace(id, members, startOf) {
  members.sort((a, b) => Number(startOf(a) - startOf(b)));
  const largest = members.reduce((most, section) => Math.max(most, section.size), 1);
  const digits = members.length ? startOf(members.at(-1)).toString(16).length : 0;
  let end;
  for (const section of members) {
    const start = startOf(section);
    const gap = Number(start - (end ?? start));
    if (gap >= Math.max(section.alignment, 1)) byId(id).append(element("div", "gap", `${formatSize(gap)} free`));
    const bar = tint(element("span", start === section.address ? "tinted" : "tinted hatched"), section);
    bar.style.width = `${(100 * section.size) / largest}%`;
    const row = button(
      "extent",
      () => {
        reveal(section);
        byId("trail").scrollIntoView({ block: "nearest" });
      },
      element("span", "address", hexadecimal(start, digits)),
      element("span", "name", section.name),
      bar,
      element("span", "size", formatSize(section.size)),
    );
    row.title = tooltip(section);
    byId(id).append(row);
    end = start + BigInt(section.size);
  }
}

function start() {
  document.title = `${data.output}: link map`;
  byId("title").textContent = baseName(data.output);
  byId("totals").textContent = `${formatSize(trail[0].size)} in memory, ${
    data.file ? `${formatSize(data.file.size)} on disk` : "not written: the link failed"
  }`;
  if (data.file) {
    const shares = ["sections", "headers", "padding"].map((key) => `${key}: ${exactSize(data.file[key])}`);
    byId("totals").title = shares.join("\n");
  }
  data.regions.forEach(drawRegion);
  const loaded = sections.filter((section) => section.isLoaded && section.size);
  drawSpace("run-space", [...loaded], (section) => section.address);
  const stored = loaded.filter((section) => section.file_size);
  if (stored.some((section) => section.loadAddress !== section.address)) {
    drawSpace("load-space", stored, (section) => section.loadAddress);
  } else {
    byId("load-space").parentNode.remove();
    byId("run-space").previousSibling.textContent = "Run and load addresses";
  }
  draw();

  byId("search").addEventListener("input", drawListing);
  byId("search").addEventListener("keydown", (event) => {
    if (event.key === "Enter") byId("rows").firstChild?.click();
  });
  byId("everything").addEventListener("change", () => {
    trail = [makeRoot(byId("everything").checked)];
    draw();
  });
  document.addEventListener("keydown", (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape") zoomOut(trail.length - 1);
    if (event.key === "/") {
      event.preventDefault();
      byId("search").focus();
    }
  });
  window.addEventListener("resize", drawTreemap);
}

start();

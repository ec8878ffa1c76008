// Squarified treemaps (Bruls, Huizing and van Wijk): nodes are laid in strips along the shorter
// side, and a strip grows while that makes its worst rectangle more nearly square.

const SMALLEST_CELL = 90; // in square pixels

// Nodes too small to draw become one, which can be zoomed into like any other.
function lumpSmallNodes(nodes, area, parent) {
  const sized = nodes.filter((node) => node.size > 0);
  const scale = area / totalSize(sized);
  const first = sized.findIndex((node, index) => index > 0 && node.size * scale < SMALLEST_CELL);
  if (first < 0 || first === sized.length - 1) return sized;
  const children = sized.slice(first);
  const name = `${children.length} smaller`;
  return [...sized.slice(0, first), { kind: "lump", name, size: totalSize(children), children, owner: parent }];
}

function worstRatio(areas, side) {
  const thickness = areas.reduce((sum, area) => sum + area) / side;
  const square = thickness * thickness;
  return Math.max(Math.max(...areas) / square, square / Math.min(...areas));
}

// Returns a box for each node. The nodes come largest first.
function squarify(nodes, { x, y, width, height }) {
  const scale = (width * height) / totalSize(nodes);
  const boxes = [];
  while (boxes.length < nodes.length) {
    const isColumn = width >= height;
    const side = isColumn ? height : width;
    const strip = [nodes[boxes.length].size * scale];
    while (boxes.length + strip.length < nodes.length) {
      const next = nodes[boxes.length + strip.length].size * scale;
      if (worstRatio([...strip, next], side) > worstRatio(strip, side)) break;
      strip.push(next);
    }
    const thickness = strip.reduce((sum, area) => sum + area) / side;
    let along = 0;
    for (const area of strip) {
      const length = area / thickness;
      boxes.push(
        isColumn
          ? { x, y: y + along, width: thickness, height: length }
          : { x: x + along, y, width: length, height: thickness },
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return boxes;
}

// The map as a tree: the image, its sections, their folders, archives and files, and the symbols.
// A node's size is the sum of its children's. Addresses are BigInts, since a kernel's need 64 bits.

const data = JSON.parse(document.getElementById("data").textContent);

const sections = data.sections.map((section, index) => ({
  ...section,
  kind: "section",
  address: BigInt(section.address),
  loadAddress: BigInt(section.load_address),
  isLoaded: section.flags.includes("A"),
  hue: (210 + index * 137.5) % 360,
}));

const reasons = new Map(data.reasons);
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const bySize = (a, b) => b.size - a.size;
const totalSize = (nodes) => nodes.reduce((sum, node) => sum + node.size, 0);

function makeRoot(includesUnloaded) {
  const children = sections.filter((section) => section.isLoaded || includesUnloaded).sort(bySize);
  return { kind: "image", name: baseName(data.output), size: totalSize(children), children };
}

// A part is [file, name, size] and then a name, offset and size for each symbol. Each byte counts
// for the first symbol that covers it; assembly's labels have no size and reach to the next.
function addPart(file, part, start) {
  const [, name, size] = part;
  let covered = 0;
  let named = 0;
  for (let i = 3; i < part.length; i += 3) {
    const offset = part[i + 1];
    const reach = part[i + 2] ? offset + part[i + 2] : (part[i + 4] ?? size);
    const end = Math.min(reach, size);
    const own = Math.max(0, end - Math.max(offset, covered));
    covered = Math.max(covered, end);
    named += own;
    file.children.push({ kind: "symbol", name: part[i], size: own, offset: start + offset, parent: file });
  }
  if (size > named) {
    file.children.push({
      kind: "bytes",
      name: part.length > 3 ? `rest of ${data.strings[name]}` : data.strings[name],
      size: size - named,
      offset: start,
      extent: size,
      parent: file,
    });
  }
  file.size += size;
}

// "lib/a.a(dir/b.o)" is lib, a.a, dir, b.o. The system's folders would only bury its archives.
function componentsOf(path) {
  const [, outer, member] = path.match(/^([^]*\.a)\(([^]*)\)$/) ?? [, path, ""];
  return `${member && outer.startsWith("/") ? baseName(outer) : outer}/${member}`.split("/").filter((each) => each && each !== ".");
}

// A folder with only one thing in it is no step of its own.
function groupIntoFolders(files, depth, parent) {
  const groups = new Map();
  for (const file of files) {
    const key = depth + 1 < file.components.length ? file.components[depth] : file;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(file);
  }
  const nodes = [...groups].map(([key, members]) => {
    if (members.length === 1) {
      const [file] = members;
      return Object.assign(file, { name: file.components.slice(depth).join("/") || file.path, parent });
    }
    const folder = { kind: "folder", name: key, size: totalSize(members), parent };
    folder.children = groupIntoFolders(members, depth + 1, folder);
    if (folder.children.length > 1) return folder;
    return Object.assign(folder.children[0], { name: `${key}/${folder.children[0].name}`, parent });
  });
  return nodes.sort(bySize);
}

// A section's files and symbols are built when first needed.
function filesOf(section) {
  if (!section.files) {
    const files = new Map();
    let start = 0;
    for (const part of section.parts) {
      if (!files.has(part[0])) {
        const path = data.strings[part[0]];
        const reason = reasons.get(part[0]);
        files.set(part[0], { kind: "file", path, components: componentsOf(path), reason, size: 0, children: [] });
      }
      addPart(files.get(part[0]), part, start);
      start += part[2];
    }
    section.files = [...files.values()].filter((file) => file.children.length);
    section.files.forEach((file) => file.children.sort(bySize));
    section.children = groupIntoFolders(section.files, 0, section);
  }
  return section.files;
}

function childrenOf(node) {
  if (node.kind === "section") filesOf(node);
  return node.children ?? [];
}

const sectionOf = (node) => (node.parent ? sectionOf(node.parent) : node);

function addressOf(node) {
  if (node.kind === "section") return node.isLoaded ? node.address : undefined;
  const section = sectionOf(node);
  return node.offset !== undefined && section.isLoaded ? section.address + BigInt(node.offset) : undefined;
}

function* everyNode() {
  for (const section of sections) {
    yield section;
    for (const file of filesOf(section)) {
      yield file;
      yield* file.children;
    }
  }
  for (const { name, value, place } of data.assignments) {
    yield { kind: "assignment", name, size: 0, value: BigInt(value), place };
  }
}

function findAddress(address) {
  const found = [];
  for (const section of sections.filter((each) => each.isLoaded)) {
    const starts = new Set([section.address, section.file_size ? section.loadAddress : section.address]);
    for (const offset of [...starts].map((start) => Number(address - start))) {
      if (offset < 0 || offset >= section.size) continue;
      const holders = filesOf(section)
        .flatMap((file) => file.children)
        .filter((leaf) => offset >= leaf.offset && offset - leaf.offset < (leaf.extent ?? leaf.size));
      found.push(holders.find((leaf) => leaf.kind === "symbol") ?? holders[0] ?? section);
    }
  }
  return found;
}

// Exact names come first, then the largest.
function search(query) {
  if (/^0x[0-9a-f]+$/i.test(query)) return findAddress(BigInt(query));
  const wanted = query.toLowerCase();
  const found = [];
  for (const node of everyNode()) {
    if (node.kind !== "bytes" && (node.path ?? node.name).toLowerCase().includes(wanted)) found.push(node);
  }
  return found.sort((a, b) => (b.name === query) - (a.name === query) || bySize(a, b));
}

// A layered drawing of a graph, from top to bottom.
//
// Nodes take the even layers. An edge gets a waypoint in each layer that it crosses, and the last of them is its label,
// so that labels and long edges are given room just as nodes are.

const LABEL = { width: 200, height: 20 };
const [GAP_X, GAP_Y, MARGIN] = [14, 15, 16];

/** Gives each node an `x` and a `y`, its centre, and each edge its `points`. Edges that close a cycle are left out. */
function layOut(nodes, allEdges) {
  const edges = rank(nodes, allEdges);
  const layers = [];
  const place = (item) => (layers[item.layer] ??= []).push(Object.assign(item, { above: [], below: [], x: 0 }));
  nodes.forEach(place);
  for (const edge of edges) {
    edge.points = [edge.from];
    for (let layer = edge.from.layer + 1; layer < edge.to.layer; layer++) {
      edge.points.push({ layer, ...(layer === edge.to.layer - 1 && edge.name ? LABEL : { width: 4, height: 0 }) });
      place(edge.points.at(-1));
    }
    edge.points.push(edge.to);
    edge.points.slice(1).forEach((point, at) => {
      point.above.push(edge.points[at]);
      edge.points[at].below.push(point);
    });
  }
  const rows = layers.filter(Boolean);
  for (let sweep = 0; sweep < 5; sweep++) {
    const isDown = sweep % 2 === 0;
    for (const row of isDown ? rows : [...rows].reverse()) settle(row, isDown ? "above" : "below");
  }
  const items = rows.flat();
  const left = items.reduce((least, item) => Math.min(least, item.x - item.width / 2), Infinity) - MARGIN;
  let [width, top] = [0, MARGIN];
  for (const row of rows) {
    const height = Math.max(...row.map((item) => item.height));
    for (const item of row) {
      Object.assign(item, { x: item.x - left, y: top + height / 2, rowHeight: height });
      width = Math.max(width, item.x + item.width / 2 + MARGIN);
    }
    top += height + GAP_Y;
  }
  return { edges, width, height: top - GAP_Y + MARGIN };
}

function rank(nodes, edges) {
  const kept = [];
  const open = new Set();
  function layerOf(node) {
    if (node.layer !== undefined) return node.layer;
    open.add(node);
    const incoming = edges.filter((edge) => edge.to === node && !open.has(edge.from));
    kept.push(...incoming);
    node.layer = Math.max(0, ...incoming.map((edge) => layerOf(edge.from) + 2));
    open.delete(node);
    return node.layer;
  }
  nodes.forEach(layerOf);
  for (const node of nodes.filter((each) => each.layer === 0)) { // a source sits just above its first use
    const uses = kept.filter((edge) => edge.from === node).map((edge) => edge.to.layer - 2);
    if (uses.length) node.layer = Math.min(...uses);
  }
  return kept;
}

/** Moves a layer's items as near to the middle of their neighbours as they can be without overlapping. */
function settle(row, side) {
  for (const item of row) {
    if (item[side].length) item.x = item[side].reduce((sum, other) => sum + other.x, 0) / item[side].length;
  }
  row.sort((a, b) => a.x - b.x);
  const blocks = [];
  let reach = 0;
  for (const item of row) {
    item.offset = reach + item.width / 2;
    reach += item.width + GAP_X;
    let block = { items: [item], shift: item.x - item.offset };
    while (blocks.length && blocks.at(-1).shift > block.shift) {
      const before = blocks.pop();
      const items = [...before.items, ...block.items];
      block = { items, shift: (before.shift * before.items.length + block.shift * block.items.length) / items.length };
    }
    blocks.push(block);
  }
  for (const { items, shift } of blocks) for (const item of items) item.x = shift + item.offset;
}

// Lays a directed graph out from left to right in columns. Each connected part
// gets a band of its own, and nodes with no edges fill a grid below.

export const box = { width: 180, height: 56 };
const gap = { x: 132, y: 16, band: 32 };
const bendHeight = 6;

/**
 * layOut gives each node an x and a y (its middle), and each edge its points from
 * left to right; `backward` marks one that flows the other way. Edges are {from, to}.
 */
export function layOut(nodes, edges) {
  for (const node of nodes) Object.assign(node, { out: [], in: [], before: [], after: [], column: 0, height: box.height });
  for (const edge of edges) {
    edge.from.out.push(edge);
    edge.to.in.push(edge);
  }
  assignColumns(nodes);
  for (const edge of edges) thread(edge);

  let top = 0;
  const parts = connectedParts(nodes).sort((a, b) => b.length - a.length);
  for (const part of parts.filter((p) => p.length > 1)) top = place(part, top) + gap.band;

  const columns = Math.max(3, ...nodes.map((node) => node.column + 1));
  parts.filter((p) => p.length === 1).forEach(([node], i) => {
    node.x = (i % columns) * (box.width + gap.x);
    node.y = top + Math.floor(i / columns) * (box.height + gap.y) + box.height / 2;
  });
  for (const edge of edges) edge.points = pointsOf(edge);
  return {
    width: Math.max(...nodes.map((node) => node.x + box.width)),
    height: Math.max(...nodes.flatMap((node) => [node, ...node.after]).map((node) => node.y + box.height / 2)),
  };
}

/** Each node goes one column past its furthest source. An edge that would close a cycle is turned round. */
function assignColumns(nodes) {
  const state = new Map();
  const finished = [];
  const visit = (node) => {
    state.set(node, 'open');
    for (const edge of node.out) {
      edge.backward = state.get(edge.to) === 'open';
      if (!state.has(edge.to)) visit(edge.to);
    }
    state.set(node, 'done');
    finished.push(node);
  };
  for (const node of [...nodes.filter((n) => n.in.length === 0), ...nodes]) {
    if (!state.has(node)) visit(node);
  }
  for (const node of finished.reverse()) {
    for (const { to, backward } of node.out) {
      if (!backward) to.column = Math.max(to.column, node.column + 1);
    }
  }
}

/** An edge gets a bend in each column that it crosses, which keeps a lane free for it. */
function thread(edge) {
  const [left, right] = edge.backward ? [edge.to, edge.from] : [edge.from, edge.to];
  edge.chain = [left];
  for (let column = left.column + 1; column < right.column; column++) {
    edge.chain.push({ column, height: bendHeight, before: [], after: [], isBend: true });
  }
  edge.chain.push(right);
  edge.chain.slice(1).forEach((node, i) => {
    edge.chain[i].after.push(node);
    node.before.push(edge.chain[i]);
  });
}

function connectedParts(nodes) {
  const seen = new Set();
  return nodes.flatMap((start) => {
    if (seen.has(start)) return [];
    const part = new Set([start]);
    for (const node of part) {
      seen.add(node);
      for (const next of [...node.before, ...node.after]) part.add(next);
    }
    return [[...part]];
  });
}

/** place moves each node towards its neighbours, sweeping right and left in turn, and returns the band's bottom. */
function place(part, top) {
  const columns = [];
  for (const node of part) {
    Object.assign(node, { x: node.column * (box.width + gap.x), y: 0 });
    (columns[node.column] ??= []).push(node);
  }
  for (const side of ['before', 'after', 'before', 'after', 'before']) {
    for (const column of side === 'before' ? columns : columns.toReversed()) {
      for (const node of column) node.wish = mean(node[side].map((other) => other.y)) ?? node.y;
      spread(column.sort((a, b) => a.wish - b.wish));
    }
  }
  const shift = top - Math.min(...part.map((node) => node.y - node.height / 2));
  for (const node of part) node.y += shift;
  return Math.max(...part.map((node) => node.y + node.height / 2));
}

/** spread puts nodes as near their wishes as they fit, by pooling those that would overlap. */
function spread(column) {
  const pools = [];
  let offset = 0;
  for (const node of column) {
    node.y = offset + node.height / 2;
    offset += node.height + gap.y;
    let pool = { nodes: [node], shift: node.wish - node.y };
    while (pools.at(-1)?.shift > pool.shift) {
      const nodes = [...pools.pop().nodes, ...pool.nodes];
      pool = { nodes, shift: mean(nodes.map((n) => n.wish - n.y)) };
    }
    pools.push(pool);
  }
  for (const { nodes, shift } of pools) nodes.forEach((node) => { node.y += shift; });
}

const mean = (numbers) => (numbers.length ? numbers.reduce((a, b) => a + b) / numbers.length : undefined);

/** Edges meet a node spread along its side, in the order of their other ends. */
function pointsOf({ chain, backward }) {
  const port = (node, side, other) => {
    const others = [...new Set(node[side])].sort((a, b) => a.y - b.y);
    const step = Math.min(14, (box.height - 20) / others.length);
    return node.y + (others.indexOf(other) - (others.length - 1) / 2) * step + (backward ? 18 : 0);
  };
  return chain.flatMap((node, i) => {
    if (node.isBend) return [[node.x, node.y], [node.x + box.width, node.y]];
    return [i === 0 ? [node.x + box.width, port(node, 'after', chain[1])] : [node.x, port(node, 'before', chain[i - 1])]];
  });
}

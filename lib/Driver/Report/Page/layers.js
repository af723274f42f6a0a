// Draws one small directed graph in layers, from the top down, after Sugiyama. A vertex has a
// width and a height, and gets its top left corner. A link joins two, and gets its points.

const GAP_ACROSS = 14;
const GAP_DOWN = 26;
const SWEEPS = 4;

/** A topological order. Folding can make cycles, which break at the earliest vertex. */
function sortVertices(vertices) {
  const waiting = new Map(vertices.map((vertex) => [vertex, vertex.incoming.length]));
  const sorted = [];
  while (waiting.size) {
    const next =
      vertices.find((vertex) => waiting.get(vertex) === 0) ?? waiting.keys().next().value;
    waiting.delete(next);
    next.order = sorted.push(next);
    for (const {to} of next.outgoing)
      if (waiting.has(to)) waiting.set(to, waiting.get(to) - 1);
  }
  return sorted;
}

/** Entries take the first rank, and exits the last. */
function rankVertices(sorted) {
  const forward = (links) => links.filter(({from, to}) => from.order < to.order);
  for (const vertex of sorted)
    vertex.rank = vertex.isEntry ?
      0 :
      forward(vertex.incoming).reduce((rank, {from}) => Math.max(rank, from.rank + 1), 1);
  const last = sorted.reduce((rank, it) => Math.max(rank, it.isExit ? 0 : it.rank + 1), 1);
  for (const vertex of sorted)
    if (vertex.isExit) vertex.rank = last;
  // What starts a side branch moves down to where it is needed.
  for (const vertex of [...sorted].reverse()) {
    const below = forward(vertex.outgoing).filter(({to}) => !to.isExit);
    if (!vertex.isEntry && below.length && below.length >= vertex.incoming.length)
      vertex.rank = Math.min(...below.map(({to}) => to.rank - 1));
  }
  return last + 1;
}

/** A long link holds a place in each layer that it passes. Those of one value share it. */
function threadLinks(links, layers) {
  const trunks = new Map();
  const join = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  for (const link of links) {
    if (link.from.rank >= link.to.rank) continue;
    if (!trunks.has(link.value)) trunks.set(link.value, [link.from]);
    const trunk = trunks.get(link.value);
    const span = link.to.rank - link.from.rank;
    while (trunk.length < span) {
      const bend = {width: 0, height: 0, above: [], below: [], rank: trunk.at(-1).rank + 1};
      layers[bend.rank].push(bend);
      join(trunk.at(-1), bend);
      trunk.push(bend);
    }
    join(trunk[span - 1], link.to);
    link.bends = trunk.slice(1, span);
  }
}

/** The centres nearest to those wanted that keep the order and the gaps: isotonic regression. */
function spread(layer) {
  const pools = [];
  let offset = 0;
  layer.forEach((vertex, place) => {
    const left = layer[place - 1];
    if (left)
      offset += (left.width + vertex.width) / 2 + GAP_ACROSS / (left.width || vertex.width ? 1 : 2);
    vertex.offset = offset;
    let pool = {start: place, weight: 1, shift: vertex.wanted - offset};
    while (pools.length && pools.at(-1).shift > pool.shift) {
      const before = pools.pop();
      const weight = before.weight + pool.weight;
      const shift = (before.shift * before.weight + pool.shift * pool.weight) / weight;
      pool = {start: before.start, weight, shift};
    }
    pools.push(pool);
  });
  for (const {start, weight, shift} of pools)
    for (const vertex of layer.slice(start, start + weight)) vertex.centre = vertex.offset + shift;
}

/** Sweeps down and up, moving each vertex towards the mean of its neighbours. */
function arrangeAcross(layers) {
  for (let sweep = 0; sweep <= SWEEPS; ++sweep) {
    const downwards = sweep % 2 === 0;
    for (const layer of downwards ? layers : [...layers].reverse()) {
      for (const vertex of layer) {
        const pulls = downwards ? vertex.above : vertex.below;
        vertex.wanted = pulls.length ?
          pulls.reduce((sum, other) => sum + other.centre, 0) / pulls.length :
          vertex.centre ?? 0;
      }
      spread(layer.sort((a, b) => a.wanted - b.wanted));
    }
  }
}

/** Returns the size of the whole. `route` gives a link's points once all are placed. */
function arrange(vertices, links, margin) {
  for (const vertex of vertices)
    Object.assign(vertex, {incoming: [], outgoing: [], above: [], below: []});
  for (const link of links) {
    link.from.outgoing.push(link);
    link.to.incoming.push(link);
  }
  const sorted = sortVertices(vertices);
  const layers = Array.from({length: rankVertices(sorted)}, () => []);
  for (const vertex of sorted) layers[vertex.rank].push(vertex);
  threadLinks(links, layers);
  arrangeAcross(layers);

  const all = layers.flat();
  const left = all.reduce((least, it) => Math.min(least, it.centre - it.width / 2), Infinity);
  let [width, top] = [0, 0];
  for (const layer of layers) {
    const height = layer.reduce((most, vertex) => Math.max(most, vertex.height), 0);
    for (const vertex of layer) {
      vertex.x = vertex.centre - vertex.width / 2 - left + margin;
      vertex.y = top;
      vertex.floor = top + height;
      width = Math.max(width, vertex.x + vertex.width + margin);
    }
    top += height + (layer === layers[0] || layer === layers.at(-2) ? GAP_DOWN * 0.7 : GAP_DOWN);
  }
  return {width, height: top - GAP_DOWN};
}

/** Points as x, y, x, y…: straight down through each layer, so that no link crosses a box. */
function route({from, to, bends = [], fromOffset, toOffset}) {
  const x = from.x + fromOffset;
  const points = [x, from.y + from.height, x, from.floor];
  for (const bend of bends) points.push(bend.x, bend.y, bend.x, bend.floor);
  points.push(to.x + toOffset, to.y);
  return points;
}

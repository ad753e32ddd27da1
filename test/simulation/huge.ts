/** Transactions that carry their binlog file past 2 GiB or 4 GiB. Most of their bytes are of tables that are not sent. */
const GIB = 2 ** 30;
const OFFSET_RANGE = 4 * GIB;
const SHARE = 0.15;

const NONE = { startPos: 0, placesOf: () => undefined, stamped: (data) => data };

/** `random` is a stream of its own, so that the other histories do not depend on these. */
export function hugeTransactions(entries, producer, random) {
  if ((producer !== "debezium" && producer !== "maxwell") || !random.chance(SHARE)) return NONE;
  const candidates = random.shuffled(entries.filter(({ steps }) => steps?.length > 0));
  const chosen = new Set(candidates.slice(0, random.between(1, 2)));
  let sentUs = 0;
  return {
    /** In a file that is nearly full, a wrapped offset falls below those of earlier changes. */
    startPos: random.pick([0, GIB - 2 ** 20]),
    /** For each record of a huge transaction. One that is lost has none, and still ends its file. */
    placesOf: (entry, count, pos) => (chosen.has(entry) ? places(count, pos, random) : undefined),
    /** Debezium says when it sent each record. */
    stamped(data, ms) {
      sentUs = Math.max(sentUs + 1, ms * 1000);
      return producer === "debezium" ? JSON.stringify({ ...JSON.parse(data), ts_us: sentUs }) : data;
    },
  };
}

/** The brink is the last before the wrap. What follows it is less than 2 GiB further on. */
function places(count, pos, random) {
  if (count === 0) return [];
  const brink = random.between(3 * GIB, OFFSET_RANGE - 1);
  const past = count > 1 && random.chance(0.75) ? random.between(1, count - 1) : 0;
  const before = Array.from({ length: count - past - 1 }, () => random.between(pos, brink - 1));
  const after = Array.from({ length: past }, () => OFFSET_RANGE + random.below(GIB));
  return [...before, brink, ...after]
    .sort((a, b) => a - b)
    .map((offset) => ({ pos: offset % OFFSET_RANGE, isBrink: past > 0 && offset === brink }));
}

/** The record as an event of its own. */
export function movedTo(data, pos) {
  const record = JSON.parse(data);
  if (record.source) return JSON.stringify({ ...record, source: { ...record.source, pos, row: 0 } });
  return JSON.stringify({ ...record, position: record.position.replace(/\d+$/, pos) });
}

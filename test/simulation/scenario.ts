/** From a seed: a history, the habits of its producer, and when each record reaches the stream. */
import { canalWatermark, PRODUCERS, START_MS } from "../support/records.ts";
import { netChanges, workload } from "../support/workload.ts";
import { hugeTransactions, movedTo } from "./huge.ts";
import { LOADS, withLoads } from "./loads.ts";

const DISORDER_MS = 2000;
const LONG_GAP_MS = 2 * 3_600_000;
/** An operator takes this long to start a load, which is more than clocks are taken to differ. */
const REACTION_MS = 120_000;

function habitsOf(random) {
  const producer = random.pick(["ticdc", "debezium", "maxwell", "canal"]);
  const positioned = producer !== "canal";
  const watermarks = producer === "ticdc" && random.chance(0.3);
  /** Some records come long after `settle`. */
  const wild = positioned && !watermarks && random.chance(0.4);
  return {
    producer,
    positioned,
    watermarks,
    wild,
    ddl: !wild || random.chance(0.5),
    loads: producer in LOADS && random.chance(0.5),
    /** Loads may follow one another within seconds. */
    hurried: random.chance(0.3),
    resends: positioned && random.chance(0.5),
    failover: (producer === "debezium" || producer === "maxwell") && random.chance(0.2),
    longGap: !watermarks && random.chance(0.15),
    reshards: !watermarks && random.chance(0.4),
  };
}

export function scenario(random, hugeRandom) {
  const habits = habitsOf(random);
  const model = workload(random, { length: random.between(3, random.chance(0.1) ? 40 : 12), ddl: habits.ddl });
  const { history, tables } = model;
  const [createA, createB] = history;
  const first = !habits.ddl || random.chance(0.7) ? 2 : 0;
  const entries = habits.loads ? withLoads(model, first, habits.producer, random) : history.slice(first);
  const huge = hugeTransactions(entries, habits.producer, hugeRandom);
  const records = recordsOf(entries, habits, random, huge);
  const start = { data: canalWatermark(START_MS), ms: START_MS, watermark: true };
  const timeline = habits.watermarks
    ? byTable([start, ...records], random)
    : records.map((record) => ({ ...record, key: habits.positioned && !record.inOrder ? random.next() : 0.5 }));
  return {
    habits,
    schemaSql: `USE shop; ${createA.sql}; ${createB.sql}`,
    timeline: timeline.sort((a, b) => a.ms - b.ms),
    changes: changesOf(entries, habits.producer),
    loaded: records.flatMap(({ row }) => row ?? []),
    tables,
    lateFromWraps: lateFromWraps(records),
  };
}

function recordsOf(entries, habits, random, huge) {
  const { producer, watermarks } = habits;
  const isDisordered = habits.positioned && !watermarks;
  const breakAt =
    (habits.failover || habits.longGap) && entries.length > 1 ? random.between(1, entries.length - 1) : -1;
  const records = [];
  let [ms, phase, at] = [START_MS, [], { pos: 5000 + huge.startPos, file: 2, server: 1 }];

  let needsTime = false;
  /** Shared by the records of one binlog file. */
  let file = {};

  function endPhase() {
    const from = random.below(phase.length);
    const again = habits.resends ? phase.slice(from, from + random.between(1, 12)) : [];
    const delayMs = 2000 + random.below(random.chance(0.5) ? 2000 : 30_000);
    records.push(...phase, ...again.map((record) => ({ ...record, ms: record.ms + delayMs, resent: true })));
    ms = Math.max(ms, ...records.map((record) => record.ms));
    phase = [];
  }

  function sent(entry) {
    if (entry.lost) return [];
    if (!entry.load) return PRODUCERS[producer](entry, at, random).map((data) => ({ data, isChange: !entry.sql }));
    // Maxwell partitions by database or table, unless it is told otherwise.
    const inOrder = producer === "maxwell" && random.chance(0.7);
    return LOADS[producer](entry.load, at, random.chance(0.5)).map((record) => ({ ...record, inOrder }));
  }

  for (const [index, entry] of entries.entries()) {
    if (index === breakAt) {
      endPhase();
      ms += habits.longGap ? LONG_GAP_MS : habits.loads && !habits.hurried ? REACTION_MS : 2000;
      if (habits.failover) [at, file] = [{ pos: 0, file: 1, server: 2 }, {}];
    }
    if (entry.load && (!habits.hurried || needsTime)) ms += REACTION_MS;
    // Only the clock tells a load without a position from the changes before a loss.
    needsTime = !entry.load && (needsTime || (entry.lost && producer === "maxwell"));
    ms += random.between(1, random.chance(0.2) ? 8000 : 900);
    at = { ...at, ms, pos: at.pos + 100 };
    const made = sent(entry);
    const places = huge.placesOf(entry, made.length, at.pos);
    const wraps = places?.some(({ isBrink }) => isBrink);
    for (const [step, record] of made.entries()) {
      const place = places?.[step];
      if (isDisordered && random.chance(0.1)) ms += random.below(entry.load ? 12_000 : 2500);
      const disorderMs = habits.wild && random.chance(0.25) ? 40_000 : DISORDER_MS;
      // A wrap is followed only once a change from past 2 GiB has been read, so nothing overtakes the brink.
      const delayMs = isDisordered && !record.inOrder && !place?.isBrink ? random.below(disorderMs) : 0;
      const data = huge.stamped(place ? movedTo(record.data, place.pos) : record.data, ms);
      phase.push({ ...record, data, file, delayMs, ms: ms + delayMs });
      if (place?.isBrink) ms++;
    }
    if (wraps) file.wrapped = true;
    if (places) [at, file] = [{ ...at, file: at.file + 1 }, {}];
    // A change that overtook a whole load without a position, in the same second, would seem to precede it.
    if (entry.load && producer === "maxwell") ms += 1000;
    if (watermarks) phase.push({ data: canalWatermark(ms), ms, watermark: true });
  }
  endPhase();
  return records;
}

/** The tables that have a change from a wrapped file which is delayed by more than the ordinary disorder. */
function lateFromWraps(records) {
  const late = records.filter(({ file, delayMs }) => file?.wrapped && delayMs >= DISORDER_MS);
  return new Set(late.map(({ data }) => /"table":"(\w+)"/.exec(data)[1]));
}

/** Each table has a partition of its own, and one of them is far behind. */
function byTable(records, random) {
  const lagMs = random.below(30_000);
  const on = (record, isFirst) => ({
    ...record,
    key: isFirst ? 0.1 : 0.9,
    ms: record.ms + (isFirst || record.ms === START_MS ? 0 : lagMs),
  });
  return records.flatMap((record) =>
    record.watermark ? [on(record, true), on(record, false)] : on(record, record.data.includes('"table":"a')),
  );
}

/** Each transaction's rows as a sink must show them, with key changes split. */
function changesOf(entries, producer) {
  return entries.flatMap(({ steps = [], lost }) => {
    const rows = (producer === "ticdc" ? netChanges(steps) : steps).flatMap(({ table, before, after }) => {
      const splits = before && after && (before.id !== after.id || before.u !== after.u);
      if (before && after && !splits) return [{ op: "U", table, row: after }];
      return [...(before ? [{ op: "D", table, row: before }] : []), ...(after ? [{ op: "I", table, row: after }] : [])];
    });
    return rows.length > 0 && !lost ? [rows] : [];
  });
}

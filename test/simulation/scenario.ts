/** From a seed: a history, the habits of its producer, and when each record reaches the stream. */
import { canalWatermark, debeziumRow, PRODUCERS, START_MS } from "../support/records.ts";
import { netChanges, stateOf, workload } from "../support/workload.ts";

const LONG_GAP_MS = 2 * 3_600_000;

export function scenario(random) {
  const producer = random.pick(["ticdc", "debezium", "maxwell", "canal"]);
  const positioned = producer !== "canal";
  const watermarks = producer === "ticdc" && random.chance(0.3);
  const habits = {
    producer,
    watermarks,
    wild: positioned && !watermarks && random.chance(0.35),
    resends: positioned && random.chance(0.5),
    failover: (producer === "debezium" || producer === "maxwell") && random.chance(0.2),
    longGap: !watermarks && random.chance(0.15),
    reshards: !watermarks && random.chance(0.4),
  };
  habits.snapshot = producer === "debezium" && habits.wild && !habits.failover && random.chance(0.6);
  const { history, tables } = workload(random, {
    length: random.between(3, random.chance(0.1) ? 40 : 12),
    ddl: !habits.wild,
  });
  const schemaSql = `USE shop; ${history
    .slice(0, 2)
    .map(({ sql }) => sql)
    .join(";")}`;
  const loadedThrough = habits.snapshot ? random.between(2, history.length - 1) : 2;
  const entries = history.slice(habits.wild || random.chance(0.7) ? loadedThrough : 0);

  const records = [];
  const breakAt =
    (habits.failover || habits.longGap) && entries.length > 1 ? random.between(1, entries.length - 1) : -1;
  let [ms, phase, at] = [START_MS, [], { pos: 5000, file: 2, server: 1 }];
  if (habits.snapshot)
    phase.push(...snapshotOf(history.slice(0, loadedThrough)).map((data) => ({ data, ms: ms + random.below(20_000) })));

  function endPhase() {
    const from = random.below(phase.length);
    const again = habits.resends ? phase.slice(from, from + random.between(1, 12)) : [];
    const delayMs = 2000 + random.below(random.chance(0.5) ? 2000 : 30_000);
    records.push(...phase, ...again.map((record) => ({ ...record, ms: record.ms + delayMs, resent: true })));
    ms = Math.max(ms, ...records.map((record) => record.ms));
    phase = [];
  }

  for (const [index, entry] of entries.entries()) {
    if (index === breakAt) {
      endPhase();
      ms += habits.longGap ? LONG_GAP_MS : 2000;
      if (habits.failover) at = { pos: 0, file: 1, server: 2 };
    }
    ms += random.between(1, random.chance(0.2) ? 8000 : 900);
    at = { ...at, ms, pos: at.pos + 100 };
    for (const data of PRODUCERS[producer](entry, at, random)) {
      if (positioned && !watermarks && random.chance(0.1)) ms += random.below(2500);
      const disorderMs = habits.wild && random.chance(0.25) ? 40_000 : positioned && !watermarks ? 2000 : 0;
      phase.push({ data, ms: ms + random.below(disorderMs) });
    }
    if (watermarks) phase.push({ data: canalWatermark(ms), ms, watermark: true });
  }
  endPhase();
  // Each table has a partition of its own, and one of them is far behind.
  const keyed = records.map((record) => ({ ...record, key: positioned ? random.next() : 0.5 }));
  const timeline = watermarks
    ? byTable([{ data: canalWatermark(START_MS), ms: START_MS, watermark: true }, ...records], random)
    : keyed;
  return {
    habits,
    schemaSql,
    tables,
    timeline: timeline.sort((a, b) => a.ms - b.ms),
    changes: changesOf(entries, producer),
    state: stateOf(tables, unchecked(tables)),
  };
}

const unchecked = (tables) =>
  tables.flatMap(({ columns }) => columns.map(({ name }) => name)).filter((name) => !["id", "u", "v"].includes(name));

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

function snapshotOf(history) {
  const rows = new Map(history.flatMap(({ steps = [] }) => steps.map((step) => [step.row, step])));
  return [...rows.values()].flatMap(({ table, after }) => {
    const numbers =
      after && Object.fromEntries(["id", "u", "v"].map((name) => [name, after[name] && Number(after[name])]));
    return after ? debeziumRow({ table, after: { ...after, ...numbers }, pos: 4, snapshot: true }) : [];
  });
}

/** Each transaction's rows as a sink must show them, with key changes split. */
function changesOf(entries, producer) {
  return entries.flatMap(({ steps }) => {
    const rows = (producer === "ticdc" && steps ? netChanges(steps) : (steps ?? [])).flatMap(
      ({ table, before, after }) => {
        const splits = before && after && (before.id !== after.id || before.u !== after.u);
        if (before && after && !splits) return [{ op: "U", table, row: after }];
        return [
          ...(before ? [{ op: "D", table, row: before }] : []),
          ...(after ? [{ op: "I", table, row: after }] : []),
        ];
      },
    );
    return rows.length > 0 ? [rows] : [];
  });
}

/** What must hold once a history has drained. The readers check the rest as it is written. */
import assert from "node:assert/strict";
import { lines } from "../support/workload.ts";

const labelOf = ({ op, table, row }) => `${op} ${table} ${lines([row], ["secret"])}`;

export async function checkPromises(
  { habits, timeline, changes, state, tables },
  sink,
  { counts, enqueued, flushed, stop },
) {
  assert(!stop, `stopped: ${stop?.message}`);
  assert.equal(flushed, enqueued, "a round was never flushed");
  assert.equal(counts.records, timeline.length, "records were lost or read twice");
  assert.equal(counts.rows + counts.control, timeline.length, "a record has no outcome");
  assert.equal(
    counts.duplicates,
    timeline.filter(({ resent, data }) => resent && !/"(?:isDdl":true|ddl"|type":"table-|watermarkTs)/.test(data))
      .length,
    "resends were miscounted",
  );
  assert(!sink.texts().some((text) => /hush|secret/.test(text)), "the hidden column reached the sink");
  if (sink.tables) {
    const found = await sink.tables();
    for (const { name, rows } of tables)
      assert.deepEqual(
        lines(found.get(name) ?? []),
        lines([...rows.values()], ["secret"]),
        "the view differs from the source",
      );
    return;
  }
  const events = sink.events();
  const rows = events.filter(({ op }) => op);
  assert.equal(new Set(rows.map(labelOf)).size, rows.length, "a change took effect twice");
  assert.deepEqual(replayed(events, Object.keys(state)), state, "the sink does not replay to the source's state");
  if (habits.wild) return;

  assert.equal(counts.quarantined + counts.late, 0, "changes within settle counted as late");
  assert.deepEqual(
    rows.map(labelOf).sort(),
    changes.flat().map(labelOf).sort(),
    "the changes differ from the source's",
  );
  if (habits.producer === "canal") return;
  const times = new Map(rows.map((row) => [labelOf(row), row.ts]));
  let lastTs = 0n;
  for (const transaction of changes) {
    const [ts, another] = new Set(transaction.map((row) => times.get(labelOf(row))));
    assert(another === undefined, "a transaction was cut");
    assert(ts > lastTs, "transactions are out of order");
    lastTs = ts;
  }
}

/** As a replica in safe mode would: a write replaces whatever has its primary key or its unique value. */
function replayed(events, names) {
  const tables = new Map();
  for (const { sql, op, table, row } of events) {
    const rows = tables.get(table) ?? [];
    const renamed = /^RENAME TABLE (\w+)/.exec(sql ?? "")?.[1];
    if (renamed) tables.set(table, tables.get(renamed) ?? []);
    else if (sql?.startsWith("TRUNCATE")) tables.set(table, []);
    else if (op === "D")
      tables.set(
        table,
        rows.filter(({ id }) => id !== row.id),
      );
    else if (op)
      tables.set(table, [
        ...rows.filter(({ id, u }) => id !== row.id && (u === null || u !== row.u)),
        { id: row.id, u: row.u, v: row.v },
      ]);
  }
  return Object.fromEntries(names.map((name) => [name, lines(tables.get(name) ?? [])]));
}

/** What must hold once a history has drained. The readers check the rest as it is written. */
import assert from "node:assert/strict";
import { without } from "../support/row-versions.ts";
import { lines } from "../support/workload.ts";
import { isAdded, tablesIn } from "./replay.ts";

/** A new epoch starts with no memory, so it cannot know the resent rows of a load that came before it. */
const mayRepeatLoads = ({ loads, failover, resends }) => loads && failover && resends;

/**
 * A loaded row may have a NULL for a column that it lacked: one that was added before the row was written again, or one
 * whose DROP a bootstrap saw and went ahead of. Maxwell can leave NULLs out, so its rows do not show that they saw it.
 */
function labelling(habits) {
  const mayPad = mayRepeatLoads(habits) || (habits.loads && habits.producer === "maxwell");
  const padding = (row) => Object.keys(row).filter((column) => isAdded(column) && row[column] === null);
  return ({ op, table, row }) => `${op} ${table} ${lines([row], ["secret", ...(mayPad ? padding(row) : [])])}`;
}

export async function checkPromises(story, sink, ending) {
  assert(!sink.texts().some((text) => /hush|secret/.test(text)), "the hidden column reached the sink");
  const { wild, ddl } = story.habits;
  if (wild && ddl && ending.stop?.code === "late-truncate") return;
  assert(!ending.stop, `stopped: ${ending.stop?.message}`);
  checkCounts(story, ending);
  checkMarks(story, ending);
  if (sink.staleTables)
    assert.deepEqual(
      sink.staleTables().sort(),
      [...ending.stale.keys()].filter(sink.canMark ?? Boolean).sort(),
      "the lake's marks differ",
    );
  await checkTables(story, sink, ending);
  if (sink.events) checkChanges(story, sink.events());
}

function checkCounts({ habits, timeline }, { counts, enqueued, flushed }) {
  assert.equal(flushed, enqueued, "a round was never flushed");
  assert.equal(counts.records, timeline.length, "records were lost or read twice");
  assert.equal(counts.rows + counts.control, timeline.length, "a record has no outcome");
  const resent = timeline.filter((record) => record.resent && record.isChange).length;
  // A change that a load holds already is a duplicate too, as are the rows of a load that a later one has replaced.
  assert(habits.loads ? counts.duplicates >= resent : counts.duplicates === resent, "resends were miscounted");
  if (!habits.wild && !habits.loads)
    assert.equal(counts.quarantined + counts.late, 0, "changes within settle counted as late");
}

/** Resends, crashes and mere lateness leave no doubt. Lateness across a DDL, a load or a wrap may, and a failover does. */
function checkMarks({ habits, timeline, lateFromWraps }, { stale, epoch }) {
  const mayBeCleared = habits.loads || timeline.some(({ data }) => data.includes("TRUNCATE"));
  assert(epoch === 0 || mayBeCleared || stale.size > 0, "a new epoch left no mark");
  if (habits.wild && (habits.ddl || habits.loads)) return;
  // Maxwell's loads are told apart by their times alone.
  if (habits.loads && habits.producer === "maxwell" && (habits.hurried || habits.resends)) return;
  if (mayRepeatLoads(habits)) return;
  // A new epoch cannot tell an earlier load by its position from one that follows within seconds and marks no beginning.
  const founded = !habits.failover ? [] : habits.loads && habits.hurried ? ["epoch", "load"] : ["epoch"];
  // Such a change keeps its low offset, so it can also seem older than the retained log.
  const isFounded = (table, cause) =>
    founded.includes(cause) || (lateFromWraps.has(table) && (cause === "gap" || cause === "quarantine"));
  const unfounded = [...stale].filter(([table, causes]) => causes.some((cause) => !isFounded(table, cause)));
  assert.deepEqual(unfounded, [], "a healthy stream got a mark");
}

/** The model's failovers lose nothing, so their mark is no excuse. */
async function checkTables({ tables }, sink, { stale }) {
  const found = await tablesIn(sink);
  for (const { name, columns, rows } of tables) {
    if (stale.get(name)?.some((cause) => cause !== "epoch")) continue;
    const hidden = columns
      .map((column) => column.name)
      .filter((one) => one === "secret" || (!sink.tables && isAdded(one)));
    assert.deepEqual(
      lines(found.get(name) ?? []),
      lines([...rows.values()], hidden),
      "a table differs from the source, and has no mark",
    );
  }
}

function checkChanges({ habits, changes, loaded }, events) {
  const labelOf = labelling(habits);
  const rows = events.filter(({ op }) => op);
  const [delivered, streamed, loads] = [rows, changes.flat(), loaded].map((list) => list.map(labelOf));
  const others = without(delivered, loads);
  assert.equal(new Set(others).size, others.length, "a change took effect twice");
  if (habits.wild) return;

  assert.deepEqual(without(others, streamed), [], "the sink has changes that the source never made");
  if (!habits.loads) assert.deepEqual(without(streamed, delivered), [], "changes are missing");
  if (!habits.positioned) return;
  const times = new Map(rows.map((row) => [labelOf(row), row.ts]));
  for (const label of loads) times.delete(label);
  let lastTs = 0n;
  for (const transaction of changes) {
    const [ts, another] = new Set(transaction.flatMap((row) => times.get(labelOf(row)) ?? []));
    assert(another === undefined, "a transaction was cut");
    assert(ts === undefined || ts > lastTs, "transactions are out of order");
    lastTs = ts ?? lastTs;
  }
}

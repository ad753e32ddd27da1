/** A replica takes a round that is too large for one invocation, and never shows half a transaction. */
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { Progress } from "../../lib/sinks/mysql/progress.ts";
import { openSink } from "../../lib/sinks/mysql/sink.ts";
import { mysqlForTests } from "../support/databases.ts";
import { deploymentOf } from "../support/deadlines.ts";
import { canalRow, START_MS } from "../support/records.ts";

const server = mysqlForTests();
const [ROWS, ROWS_IN_A_TRANSACTION] = [700, 7];
/** Without a key, a row that was applied twice would show. Some four megabytes make several blocks. */
const records = Array.from({ length: ROWS }, (_, id) =>
  canalRow({
    after: { id, v: "x".repeat(6000) },
    types: { id: "int", v: "text" },
    pkNames: null,
    ms: START_MS + Math.floor(id / ROWS_IN_A_TRANSACTION),
  }),
);
beforeEach(() =>
  server.sql.query(`DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace;
    CREATE DATABASE shop; CREATE TABLE shop.t (id INT, v TEXT)`),
);

test.each([
  ["timeout", { killedAfterMs: 60_000 }],
  ["waiting", { givesWayAfterMs: 60_000 }],
])("each invocation that ends in %s adds whole transactions", async (ending, limits) => {
  const changefeed = changefeedFromOptions("f", `${server.uri}?max-txn-row=20`);
  const { invoke, rounds } = await deploymentOf(records, changefeed);
  const { commit } = Progress.prototype;
  const slowCommits = vi.spyOn(Progress.prototype, "commit");
  onTestFinished(() => slowCommits.mockRestore());
  function open(env, spend) {
    slowCommits.mockImplementation(async function (...args) {
      spend(10_000);
      return commit.apply(this, args);
    });
    return openSink(changefeed.sink, env);
  }

  const outcomes = [];
  for (let before = 0; outcomes.at(-1) !== "idle"; ) {
    outcomes.push(await invoke(open, limits));
    const [[{ count, ids }]] = await server.sql.query("SELECT COUNT(*) count, COUNT(DISTINCT id) ids FROM shop.t");
    expect([count % ROWS_IN_A_TRANSACTION, ids]).toEqual([0, count]);
    if (outcomes.at(-1) === "idle") expect(Number(count)).toBe(ROWS);
    else expect([outcomes.at(-1), count > before || before === ROWS]).toEqual([ending, true]);
    before = Number(count);
    expect(outcomes.length).toBeLessThan(10);
  }
  expect([rounds, outcomes.length > 2]).toEqual([[ROWS], true]);
});

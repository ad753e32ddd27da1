/** The whole of `tailrace run` into a real MySQL, against clients that have their rows ready in memory. */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startMysql } from "../support/mysql.ts";
import { changes, createTable, writeInput } from "./inputs.ts";
import { measureRun, medians, ratio, table, timed, whole, workFolder } from "./measure.ts";

const ROWS = 500_000;
/** One statement a row would take minutes for all of them. */
const SINGLE_ROWS = 20_000;
const input = join(workFolder, "input.jsonl");

const withServer = (work) => async () => {
  const server = await startMysql(["--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=1G", "--skip-log-bin"]);
  const sql = await server.connect();
  const onEmpty = (job) => async () => {
    await sql.query(`DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; ${createTable("orders")}`);
    return job();
  };
  try {
    await work({ server, sql, onEmpty });
  } finally {
    sql.destroy();
    await server.stop();
  }
};

export const mysql = withServer(async ({ server, sql, onEmpty }) => {
  const values = Array.from(changes({ rows: ROWS, kinds: "insert" }), ({ after }) => after);
  async function insert(rows, statementRows) {
    for (let at = 0; at < rows; at += statementRows) {
      if (at % 10_000 === 0) await sql.query("COMMIT; BEGIN");
      await sql.query("INSERT INTO shop.orders VALUES ?", [values.slice(at, at + statementRows)]);
    }
    await sql.query("COMMIT");
  }
  /** The server has nothing to do until the first round is stored. */
  async function withIdleStart(more = []) {
    const startedMs = performance.now();
    const run = measureRun(input, ROWS, server.uri, more);
    await sql.query("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
    const hasRow = async () => (await sql.query("SELECT 1 FROM shop.orders LIMIT 1"))[0].length > 0;
    while (!(await hasRow()) && !(await Promise.race([run, sleep(10)])));
    const idleSeconds = (performance.now() - startedMs) / 1000;
    await sql.query("SET SESSION transaction_isolation = DEFAULT");
    return { ...(await run), idleSeconds };
  }
  writeInput(input, { rows: ROWS, kinds: "insert" });
  const contenders = {
    "One statement a row": async () => ({
      seconds: (await timed(() => insert(SINGLE_ROWS, 1))).seconds * (ROWS / SINGLE_ROWS),
    }),
    "INSERTs of 1,000 rows": () => timed(() => insert(ROWS, 1000)),
    "Tailrace, from the threshold on": () => withIdleStart(["--threshold-ts", "0"]),
    "Tailrace, below the threshold": () => withIdleStart(),
  };
  const results = await medians(Object.values(contenders).map(onEmpty), "seconds");
  const columns = [
    "Client",
    "Rows a second",
    "To one a row",
    "To multi-row",
    "Seconds to the first row",
    "To multi-row, after it",
  ];
  const row = table("Into MySQL", columns);
  for (const [at, name] of Object.keys(contenders).entries()) {
    const { seconds, idleSeconds } = results[at];
    const [single, multiple] = results.map((result) => result.seconds);
    const start = idleSeconds ? [idleSeconds, multiple / (seconds - idleSeconds)].map(ratio) : ["", ""];
    row(name, whole(ROWS / seconds), ratio(single / seconds), ratio(multiple / seconds), ...start);
  }
});

export const keyChanges = withServer(async ({ server, sql, onEmpty }) => {
  const inserts = writeInput(join(workFolder, "inserts.jsonl"), { rows: 1e6, kinds: "insert" });
  writeInput(input, { rows: 1e6, transactionRows: 1e6, kinds: "rekey" });
  const large = table("One transaction of a million key changes", ["Arrives", "Seconds", "Peak MB"]);
  for (const [name, more] of Object.entries({ "Below the threshold": [], "Above it": ["--threshold-ts", "0"] })) {
    await onEmpty(() => measureRun(inserts, 1e6, server.uri))();
    const { seconds, megabytes } = await measureRun(input, 1e6, server.uri, more);
    const [[ids]] = await sql.query("SELECT CONCAT_WS(' ', COUNT(*), MIN(id), MAX(id)) AS seen FROM shop.orders");
    if (ids.seen !== "1000000 2 1000001") throw new Error(`The replica is wrong: ${ids.seen}`);
    large(name, whole(seconds), whole(megabytes));
  }
});

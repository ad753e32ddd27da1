/** What an operator does to a changefeed between runs must not leave a lake's table wrong and unmarked. */
import { describe, expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { canalDdl, canalRow, START_MS, tsoAt } from "../support/records.ts";
import { hiding, query, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const [HIVE, ICEBERG] = ["protocol=parquet&layout=hive", "protocol=iceberg"];
const CREATE = "CREATE TABLE t (id int PRIMARY KEY, ssn varchar(40))";
const WITHOUT_T = 'filter.rules = ["shop.u"]\n';
const masking = (table, column, method = "hash", key = "KEY_1") =>
  `[[sink.column-masks]]\nmatcher = ["shop.${table}"]\ncolumns = ["${column}"]\nmethod = "${method}"\n` +
  (method === "hash" ? `key-env = "${key}"\n` : "");
const marksOf = ({ code, stderr, counts }) => {
  expect(code, stderr).toBe(0);
  return counts.stale.map(({ table, causes }) => `${table} ${causes}`);
};

/** One state and one lake. Each record is a second newer than the last, and each run's file has grown by some. */
function changefeed(options) {
  const [folder, records] = [scratch(), []];
  const settings = { folder, options, args: ["--state", "state"], env: { KEY_1: "one", KEY_2: "two" } };
  let ms = START_MS;
  const tick = () => {
    ms += 1000;
    return ms;
  };
  return {
    folder,
    ddl: (sql) => canalDdl(sql, { ms: tick() }),
    insert: (id, table = "t") => canalRow({ table, after: { id, ssn: "hush" }, ms: tick() }),
    deliver(more, config = undefined, sink = undefined) {
      records.push(...more);
      return run(records, { ...settings, config, sink });
    },
    async resumeFrom(ts = tsoAt(ms + 500)) {
      expect((await tailrace(["resume", "--from", String(ts), ...settings.args], { cwd: folder })).code).toBe(0);
    },
  };
}

describe.each([HIVE, ICEBERG])("resume --from beyond the checkpoint, with %s", (options) => {
  test("keeps a mark that was made later by the clock, also after a replay that was refused", async () => {
    const { ddl, insert, deliver, resumeFrom } = changefeed(options);
    await deliver([ddl(CREATE), insert(1), ddl("ALTER TABLE t ADD z int DEFAULT (rand())")]);
    await resumeFrom(1n);
    expect((await deliver([])).stderr).toMatch(/sink-conflict/);
    await resumeFrom();
    const result = await deliver([insert(1, "u")]);
    expect(marksOf(result)).toEqual(["shop.t ddl"]);
    expect((await tailrace(["query", "FROM shop_t_latest", "--lake", result.lake])).stderr).toMatch(/shop\.t is stale/);
  });

  test("notices a later change of mask under a table that has had no change since", async () => {
    const { insert, deliver, resumeFrom } = changefeed(options);
    await deliver([insert(1)], masking("t", "id"));
    await resumeFrom();
    expect(marksOf(await deliver([insert(1, "u")], masking("t", "id")))).toEqual([]);
    expect(marksOf(await deliver([], masking("t", "id", "hash", "KEY_2")))).toEqual(["shop.t settings"]);
  });

  test("hides a column of such a table at once", async () => {
    const { insert, deliver, resumeFrom } = changefeed(options);
    await deliver([insert(1)]);
    await resumeFrom();
    const result = await deliver([insert(1, "u")], hiding(["*", "!ssn"]));
    expect(marksOf(result)).toEqual([]);
    expect(await query(result.lake, "FROM shop_t_latest")).toEqual([{ id: "1" }]);
  });

  test("marks a table that comes back into the filter", async () => {
    const { insert, deliver, resumeFrom } = changefeed(options);
    await deliver([insert(1)]);
    await deliver([insert(2)], WITHOUT_T);
    await resumeFrom();
    expect(marksOf(await deliver([insert(3)]))).toEqual(["shop.t gap"]);
  });
});

test("a replay into a new prefix under other masks starts with no mark", async () => {
  const { folder, insert, deliver, resumeFrom } = changefeed(HIVE);
  await deliver([insert(1)]);
  expect(marksOf(await deliver([], masking("t", "id")))).toEqual(["shop.t settings"]);
  await resumeFrom(1n);
  expect(marksOf(await deliver([], masking("t", "ssn"), `file://${folder}/other?${HIVE}`))).toEqual([]);
});

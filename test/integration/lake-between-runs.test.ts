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

const routing = (table, target) =>
  `[[sink.dispatchers]]\nmatcher = ["shop.${table}"]\ntarget-schema = "shop"\ntarget-table = "${target}"\n`;

test.each([
  ["its own", undefined, routing("u", "t")],
  ["a routed", routing("t", "x"), routing("t", "x") + routing("u", "x")],
])("after resume --from, no other table takes %s name from a quiet one", async (_, before, after) => {
  const { insert, deliver, resumeFrom } = changefeed(ICEBERG);
  await deliver([insert(1)], before);
  await resumeFrom();
  const { code, stderr } = await deliver([insert(1, "u")], after);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/would both go to/)]);
});

test("a replay into a new prefix under other masks starts with no mark", async () => {
  const { folder, insert, deliver, resumeFrom } = changefeed(HIVE);
  await deliver([insert(1)]);
  expect(marksOf(await deliver([], masking("t", "id")))).toEqual(["shop.t settings"]);
  await resumeFrom(1n);
  expect(marksOf(await deliver([], masking("t", "ssn"), `file://${folder}/other?${HIVE}`))).toEqual([]);
});

test.each([
  [
    "a table under another secret",
    "RENAME TABLE t TO u",
    masking("t", "id") + masking("u", "id", "hash", "KEY_2"),
    "u",
  ],
  ["a table under a mask", "RENAME TABLE t TO u", masking("u", "ssn"), "u"],
  [
    "a column under another method",
    "ALTER TABLE t RENAME COLUMN ssn TO s",
    masking("t", "ssn", "redact") + masking("t", "s"),
    "t",
  ],
  ["a table under the same mask", "RENAME TABLE t TO u", masking("t", "id") + masking("u", "id"), undefined],
])("a rename that brings %s", async (_, sql, config, marked) => {
  const { ddl, insert, deliver } = changefeed(ICEBERG);
  const result = await deliver([ddl(CREATE), insert(1), ddl(sql)], config);
  expect(marksOf(result)).toEqual(marked ? [`shop.${marked} ddl`] : []);
});

test("a hidden column is not renamed into view while its table is filtered out", async () => {
  const { ddl, insert, deliver } = changefeed(HIVE);
  const selector = hiding(["*", "!ssn"]);
  await deliver([ddl(CREATE), insert(1)], selector);
  const { code, stderr } = await deliver([ddl("ALTER TABLE t RENAME COLUMN ssn TO s")], WITHOUT_T + selector);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/would bring a hidden column/)]);
});

test("a hive lake is not taken up again after changes went to another kind of sink, until they are replayed", async () => {
  const { folder, insert, deliver, resumeFrom } = changefeed(HIVE);
  await deliver([insert(1)]);
  await deliver([insert(2)], undefined, `file://${folder}/other?${ICEBERG}`);
  const { code, stderr } = await deliver([insert(3)]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/sink-conflict/)]);
  await resumeFrom(tsoAt(START_MS + 1500));
  const { lake } = await deliver([]);
  expect(await query(lake, "SELECT id FROM shop_t_latest ORDER BY id")).toEqual(["1", "2", "3"].map((id) => ({ id })));
});

describe.each([HIVE, ICEBERG])("resume --from goes by what the lake holds, with %s", (options) => {
  test("an empty prefix takes other routes, masks and filters from a time beyond the checkpoint", async () => {
    const { folder, insert, deliver, resumeFrom } = changefeed(options);
    await deliver([insert(1), insert(1, "u"), insert(1, "v")]);
    await deliver([insert(2, "v")], 'filter.rules = ["shop.t", "shop.u"]\n');
    await resumeFrom();
    const [config, other] = [routing("t", "x") + masking("u", "id"), `${folder}/other`];
    expect(marksOf(await deliver([insert(2), insert(3, "v")], config, `file://${other}?${options}`))).toEqual([]);
    expect(await query(other, "SELECT id FROM shop_x_latest ORDER BY id")).toEqual([{ id: "2" }]);
  });

  test("a lake that takes a replay from below the checkpoint keeps its marks and its masks", async () => {
    const { folder, ddl, insert, deliver, resumeFrom } = changefeed(options);
    await deliver([ddl(CREATE), insert(1), ddl("ALTER TABLE t ADD z int DEFAULT (rand())"), insert(1, "u")]);
    await deliver([insert(1, "v")], undefined, `file://${folder}/other?${options === HIVE ? ICEBERG : HIVE}`);
    await resumeFrom(tsoAt(START_MS + 5000));
    const result = await deliver([], masking("u", "id"));
    expect(marksOf(result)).toEqual(["shop.t ddl", "shop.u settings"]);
    expect((await tailrace(["query", "FROM shop_t_latest", "--lake", result.lake])).stderr).toMatch(/shop\.t is stale/);
  });
});

test("so does Iceberg from between its last commit and the checkpoint", async () => {
  const { ddl, insert, deliver, resumeFrom } = changefeed(ICEBERG);
  await deliver([ddl(CREATE), insert(1), ddl("ALTER TABLE t ADD z int DEFAULT (rand())")]);
  await deliver([ddl("CREATE DATABASE other")]);
  await resumeFrom(tsoAt(START_MS + 4000));
  expect(marksOf(await deliver([insert(1, "u")]))).toEqual(["shop.t ddl"]);
});

describe.each([HIVE, ICEBERG])("a quiet shard after resume --from beyond the checkpoint, with %s", (options) => {
  const MERGE = `${routing("*", "m")}merge = true\n`;
  const resumed = async () => {
    const feed = changefeed(options);
    await feed.deliver([feed.insert(1), feed.insert(1, "u")], MERGE);
    await feed.resumeFrom();
    expect(marksOf(await feed.deliver([feed.insert(2, "u")], MERGE))).toEqual([]);
    return feed;
  };

  test("is marked when its mask changes", async () => {
    const { deliver } = await resumed();
    expect(marksOf(await deliver([], MERGE + masking("t", "ssn")))).toEqual(["shop.t settings"]);
  });

  test("is marked when it comes back into the filter", async () => {
    const { insert, deliver } = await resumed();
    await deliver([insert(2)], WITHOUT_T + MERGE);
    expect(marksOf(await deliver([insert(3)], MERGE))).toEqual(["shop.t settings"]);
  });

  test("is marked when it comes back, if it was left out before", async () => {
    const { insert, deliver, resumeFrom } = await resumed();
    await deliver([insert(2)], WITHOUT_T + MERGE);
    await resumeFrom();
    expect(marksOf(await deliver([insert(3, "u")], WITHOUT_T + MERGE))).toEqual([]);
    expect(marksOf(await deliver([], MERGE))).toEqual(["shop.t settings"]);
  });

  test("is marked when its rows keep a column that is hidden", async () => {
    const { deliver } = await resumed();
    expect(marksOf(await deliver([], MERGE + hiding(["*", "!ssn"])))).toEqual(["shop.t settings"]);
  });

  test("is not sent elsewhere", async () => {
    const { insert, deliver } = await resumed();
    const { code, stderr } = await deliver([insert(2)], `${routing("u", "m")}merge = true\n`);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/would split it/)]);
  });
});

test("a lake goes on after resume --from although the first round had no file for it", async () => {
  const { insert, deliver, resumeFrom } = changefeed(HIVE);
  await deliver([insert(1, "u")], WITHOUT_T);
  await resumeFrom();
  await deliver([insert(1)], WITHOUT_T);
  const result = await deliver([insert(2, "u")], WITHOUT_T);
  expect(marksOf(result)).toEqual([]);
  expect(await query(result.lake, "SELECT id FROM shop_u_latest ORDER BY id")).toEqual([{ id: "1" }, { id: "2" }]);
});

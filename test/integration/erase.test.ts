/** `erase` on hive lakes, the log, rounds and quarantine. Whatever is to go has ADA in its name or its address. */
import { describe, expect, test, vi } from "vitest";
import { listQuarantine } from "../../lib/delivery/quarantine.ts";
import { loadRound } from "../../lib/delivery/rounds.ts";
import { resume } from "../../lib/ops/control.ts";
import { finishedRequests, pendingRequests } from "../../lib/ops/erase/requests.ts";
import { redrive } from "../../lib/ops/redrive.ts";
import { staleTablesOf } from "../../lib/ops/stale.ts";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { openSink } from "../../lib/sinks/open.ts";
import { NO_BOOKMARK } from "../../lib/sinks/sink.ts";
import { objectStoreOpener } from "../../lib/stores/open.ts";
import { tailrace } from "../support/cli.ts";
import { erasureSite } from "../support/erasure.ts";
import { ADA, BY_EMAIL, CREATE, history, KEPT, PEOPLE, person } from "../support/people.ts";
import { canalRow, debeziumRow, START_MS } from "../support/records.ts";
import { hiding } from "../support/run.ts";

const hive = (options) => `protocol=${options}&layout=hive`;
const PLAIN = hive("csv");
const LAKES = ["csv&compression=gzip", "canal-json", "debezium", "parquet", "parquet&compression=gzip"].map(hive);

const DELETE_ADA = history([...PEOPLE, [[person(7, `${ADA} King`, `${ADA}@new.example`), undefined]]]).slice(-1);

const ICEBERG = "protocol=iceberg&history=true";
/** An Iceberg erasure has many more writes. With `TAILRACE_SEEDS`, none is passed over. */
const strideOf = (options) => (options === ICEBERG && !process.env.TAILRACE_SEEDS ? 5 : 1);

describe.each([...LAKES, ICEBERG])("%s", (options) => {
  test.each(["ticdc", "debezium", "maxwell", "canal"])(
    "every version goes, and no other row, from %s",
    async (producer) => {
      const site = erasureSite(options);
      await site.run(history(PEOPLE, producer));
      expect(await site.holding(ADA)).toEqual(expect.arrayContaining([expect.stringMatching(/^lake/)]));
      expect(await site.erase(BY_EMAIL)).toBe("done");
      expect(await site.holding(ADA)).toEqual([]);
      expect(await site.rows()).toEqual(KEPT);
    },
  );

  test("the lake alone tells a row's versions, once the log has been swept", async () => {
    const site = erasureSite(options);
    await site.run(history(PEOPLE));
    await site.run(DELETE_ADA);
    await site.sweep();
    await site.erase(BY_EMAIL);
    expect(await site.holding(ADA)).toEqual([]);
    expect(await site.rows()).toEqual(KEPT);
  });
});

test("the values of the rows that stay are unchanged in Parquet, whatever their type", async () => {
  const types = { id: "bigint unsigned", n: "int unsigned", t: "tinyint", d: "decimal(30,4)", e: "decimal(6,2)" };
  Object.assign(types, { f: "float", day: "date", at: "datetime(6)", ts: "timestamp(3)", b: "varbinary(9)" });
  const values = ["4294967295", "-128", "-12345678901234567890.1234", "-0.50", "1.1", "0000-00-00"];
  const row = (id) => [id, ...values, "1969-12-31 23:59:59.999999", "2026-01-31 09:00:00.120", "\u00ff\u0000"];
  const named = (id) => Object.fromEntries(Object.keys(types).map((name, at) => [name, row(id)[at]]));
  const site = erasureSite(hive("parquet"));
  await site.run(
    ["1", "18446744073709551615"].map((id, at) => canalRow({ after: named(id), types, ms: START_MS + at })),
  );
  const [, kept] = await site.rows("FROM shop_t ORDER BY id");
  await site.erase("id = 1 AND at < '1970-01-01' AND d < 0");
  expect(await site.rows("FROM shop_t")).toEqual([kept]);
});

test.each([PLAIN, ICEBERG])(
  "a kill before any write is mended, and no earlier version shows meanwhile: %s",
  async (options) => {
    const site = erasureSite(options);
    const records = [...history(PEOPLE), `{"table":"t","email":"${ADA}@old.example" broken`];
    for (const part of [records.slice(0, 4), records.slice(4)]) await site.run(part);
    const before = await site.rows();
    await site.request(BY_EMAIL);
    const restore = site.snapshot();
    let write = 0;
    for (let killed = true; killed; restore()) {
      write += strideOf(options);
      let left = write;
      const beforeWrite = () => (--left <= 0 ? Promise.reject(new Error("killed")) : undefined);
      killed = await site.follow({ beforeWrite }).then(
        () => false,
        ({ message }) => expect(message).toBe("killed") ?? true,
      );
      expect(before).toEqual(expect.arrayContaining(await site.rows()));
      expect(await site.follow()).toBe("done");
      expect([await site.holding(ADA), await site.rows(), await pendingRequests(site.storage)]).toEqual([[], KEPT, []]);
    }
    expect(write).toBeGreaterThan(20);
  },
);

test.each([PLAIN, ICEBERG])("an invocation that wakes up at any write brings nothing back: %s", async (options) => {
  const site = erasureSite(options);
  await site.run(history(PEOPLE));
  await site.request(BY_EMAIL);
  const restore = site.snapshot();
  for (let write = 1, left = 0; left <= 0; write += strideOf(options), restore()) {
    left = write;
    await site.follow({ beforeWrite: () => --left === 0 && site.follow() });
    expect([await site.holding(ADA), await site.rows(), await pendingRequests(site.storage)]).toEqual([[], KEPT, []]);
  }
});

test.each([PLAIN, ICEBERG])("invocations with time for one file each get through it: %s", async (options) => {
  const site = erasureSite(options);
  await site.run(history(PEOPLE));
  await site.request(BY_EMAIL);
  let turns = 1;
  while ((await site.follow({ hasTime: () => false })) === "unfinished") expect(turns++).toBeLessThan(200);
  expect([turns > 10, await site.holding(ADA), await site.rows()]).toEqual([true, [], KEPT]);
});

test.each(["ticdc", "debezium", "maxwell"])(
  "neither a resend from %s nor a replay brings the rows back",
  async (producer) => {
    const site = erasureSite(PLAIN);
    const records = history(PEOPLE, producer);
    const { counts } = await site.run(records);
    await site.erase(BY_EMAIL);
    const resent = await site.run([records[2], records[1]]);
    expect([resent.counts.duplicates - counts.duplicates, await site.rows()]).toEqual([2, KEPT]);
    await resume(site.storage, "default", { fromTs: 1n });
    const replayed = await site.run([], { lake: "again" });
    expect(await staleTablesOf(site.storage, replayed)).toEqual([]);
    expect(await site.rows(undefined, { lake: "again" })).toEqual(KEPT);
  },
);

test("a replay that begins in the middle of an erasure is erased from too", async () => {
  const site = erasureSite(PLAIN, { changefeeds: ["default", "late"] });
  await site.run(history(PEOPLE));
  expect(await site.erase(BY_EMAIL)).toBe("waiting");
  await resume(site.storage, "default", { fromTs: 1n });
  await site.run([], { lake: "again" });
  expect([await site.holding(ADA), await site.rows(undefined, { lake: "again" })]).toEqual([[], KEPT]);
});

test("a round that is published again cannot bring a file back", async () => {
  const site = erasureSite(PLAIN);
  const state = await site.run(history(PEOPLE));
  const round = await loadRound(site.storage, state.round);
  await site.erase("id > 0");
  const environment = { runtime: site.storage.runtime, openStore: objectStoreOpener() };
  const sink = await openSink(changefeedFromOptions("default", site.uriOf("lake")), environment);
  await expect(sink.publish(round, 0n, NO_BOOKMARK)).rejects.toThrow("already holds");
  expect([await site.holding(ADA), await site.rows()]).toEqual([[], []]);
  await site.run(history([...PEOPLE, [[undefined, person(20, "new")]]]).slice(-1));
  expect(await site.rows()).toEqual(["20 new new@example.com"]);
});

test("the log keeps the rows until every changefeed has read them and found its own", async () => {
  const site = erasureSite(PLAIN, { config: hiding(["*", "!email"]), changefeeds: ["default", "late"] });
  await site.run(history(PEOPLE));
  expect(await site.erase(BY_EMAIL)).toBe("waiting");
  expect((await site.holding(ADA)).filter((name) => !/objects\/(log|erasures)/.test(name))).toEqual([]);
  await site.run([], { id: "late", lake: "other", durable: false });
  await site.note("late", "other");
  expect(await site.rows(undefined, { lake: "other" })).toHaveLength(KEPT.length + 1);
  for (const id of ["late", "default"]) expect(await site.follow({ id })).toBe("done");
  expect([await site.holding(ADA), await site.rows(undefined, { lake: "other" })]).toEqual([[], await site.rows()]);
  expect(await site.rows("SELECT id FROM shop_t_latest ORDER BY 1")).toEqual(KEPT.map((row) => row.split(" ")[0]));
});

describe("a condition on a column that the sink does not show", () => {
  const masking = (columns, method) =>
    `[[sink.column-masks]]\nmatcher = ["*.*"]\ncolumns = ${JSON.stringify(columns)}\nmethod = "${method}"\n${method === "hash" ? 'key-env = "MASK_KEY"' : ""}`;
  const NAMES = "SELECT name FROM shop_t_latest ORDER BY 1";
  const names = KEPT.map((row) => row.split(" ")[1]).sort();
  vi.stubEnv("MASK_KEY", "a key of a good length for it");

  test.each([hiding(["*", "!email"]), masking(["email"], "redact"), masking(["id", "email"], "hash")])(
    "is decided by the log: %j",
    async (config) => {
      const site = erasureSite(hive("parquet"), { config });
      await site.run(history(PEOPLE));
      await site.erase(`email NOT LIKE '%@example.com' AND email LIKE '%old%'`);
      expect([await site.holding(ADA), await site.rows(NAMES)]).toEqual([[], names]);
    },
  );

  test.each([
    [masking(["email"], "hash"), ["bob", "cyd"], []],
    [hiding(["*", "!email"]), [`${ADA} King`, "bob", "cyd"], [expect.stringContaining("no longer has were not found")]],
  ])("is decided by its hash once the log is swept, or else that is said: %j", async (config, left, caveats) => {
    const site = erasureSite(PLAIN, { config });
    await site.run(history(PEOPLE.slice(0, 4)));
    await site.sweep();
    await site.erase(BY_EMAIL);
    const [{ body }] = await finishedRequests(site.storage);
    expect([await site.rows(NAMES), body.changefeeds.default.outcome.caveats]).toEqual([left, caveats]);
  });
});

describe.each([false, true])("with the log swept: %s", (isSwept) => {
  async function erased(steps, where, { options = PLAIN, table = "t" } = {}) {
    const site = erasureSite(options);
    await site.run(history(steps));
    if (isSwept) await site.sweep();
    await site.erase(where, table);
    expect(await site.holding(ADA)).toEqual([]);
    return site;
  }
  const ada = person(1, ADA);

  test.each([...["csv", "debezium", "parquet"].map(hive), ICEBERG])(
    "%s follows renames of columns and tables",
    async (options) => {
      const renamed = ({ id, name, email }) => ({ no: id, name, mail: email });
      const steps = [
        CREATE,
        [[undefined, ada]],
        [[undefined, person(2, "bob")]],
        "ALTER TABLE t RENAME COLUMN email TO mail, CHANGE id no INT",
        [[renamed(ada), { ...renamed(ada), mail: `${ADA}@new` }]],
        "RENAME TABLE t TO u",
        CREATE,
        [[undefined, person(1, "other")]],
      ];
      const site = await erased(steps, `mail = '${ada.email}' OR name = 'other'`, {
        options,
        table: "u",
      });
      expect([await site.rows("FROM shop_u_latest"), await site.rows()]).toEqual([
        ["2 bob bob@example.com"],
        ["1 other other@example.com"],
      ]);
    },
  );

  test.each([PLAIN, ICEBERG])(
    "a key is another row's after a TRUNCATE, and a dropped table is reached: %s",
    async (options) => {
      const steps = [CREATE, [[undefined, ada]], "TRUNCATE TABLE t", [[undefined, person(1, "other")]]];
      expect(await (await erased(steps, `name = '${ADA}'`, { options })).rows()).toEqual(["1 other other@example.com"]);
      expect(
        await (await erased([...steps, "DROP TABLE t"], `name = '${ADA}'`, { options })).rows(
          `SELECT name FROM shop_t${options === PLAIN ? "" : "__history"} WHERE _op = 'I'`,
        ),
      ).toEqual(["other"]);
    },
  );

  test.each([PLAIN, ICEBERG])(
    "a dropped column's match under a former name takes no current row: %s",
    async (options) => {
      const site = erasureSite(options);
      const changes = ["RENAME TABLE t TO u", "ALTER TABLE u DROP name", "ALTER TABLE u ADD name TEXT"];
      await site.run(history([CREATE, [[undefined, person(2, "bob")]], ...changes]));
      if (isSwept) await site.sweep();
      await site.erase("name = 'bob'", "u");
      expect(await site.rows("SELECT id FROM shop_u_latest")).toEqual(["2"]);
    },
  );

  // Without the log, the first table's renames under its later name are not followed.
  test.skipIf(isSwept)("two tables that have had one name each keep their own columns' renames", async () => {
    const renamed = (table, column) => `ALTER TABLE ${table} RENAME COLUMN ${column} TO label`;
    const first = [CREATE, [[undefined, ada]], "RENAME TABLE t TO aside", renamed("aside", "email")];
    const second = [CREATE, [[undefined, person(2, "bob")]], renamed("t", "name")];
    const where = `label IN ('bob@example.com', '${ada.email}')`;
    const site = await erased([...first, "DROP TABLE aside", ...second], where);
    expect(await site.rows("SELECT label FROM shop_t_latest")).toEqual(["bob"]);
  });

  test.each([PLAIN, ICEBERG])("rows that were renamed aside and dropped there are reached: %s", async (options) => {
    const steps = [CREATE, [[undefined, ada]], "RENAME TABLE t TO aside", CREATE, [[undefined, person(1, "other")]]];
    const site = await erased([...steps, "DROP TABLE aside"], `name = '${ADA}'`, { options });
    expect(await site.rows()).toEqual(["1 other other@example.com"]);
  });

  test.each([PLAIN, ICEBERG])("without a key, a deleted row stays so, and a twin stays: %s", async (options) => {
    const [twin, wide] = [person(2, "twin"), (row) => ({ ...row, n: "x" })];
    const steps = [
      CREATE.replace(" PRIMARY KEY", ""),
      ...[ada, twin, twin].map((row) => [[undefined, row]]),
      "ALTER TABLE t ADD n VARCHAR(40) DEFAULT 'x'",
      [[wide(ada), undefined]],
      [[wide(twin), { ...wide(twin), name: ADA }]],
    ];
    expect(await (await erased(steps, `name = '${ADA}' AND n = 'x'`, { options })).rows()).toEqual([
      "2 twin twin@example.com x",
    ]);
  });
});

test("a load keeps its end when its last row is erased", async () => {
  const site = erasureSite(PLAIN, { schemaSql: `USE shop; ${CREATE}` });
  const read = (row, snapshot) => debeziumRow({ after: row, ms: START_MS + 9000, pos: 900, snapshot });
  await site.run([
    debeziumRow({ after: person(1, "gone"), pos: 100 }),
    read(person(2, "bob"), "first"),
    read(person(3, ADA), "last"),
  ]);
  await site.erase("id = 3");
  await resume(site.storage, "default", { fromTs: 1n });
  await site.run([], { lake: "again" });
  expect([await site.holding(ADA), await site.rows(undefined, { lake: "again" })]).toEqual([
    [],
    ["2 bob bob@example.com"],
  ]);
});

test("quarantine loses the values and keeps its counts, and a redrive delivers nothing of them", async () => {
  const site = erasureSite(PLAIN);
  const unfit = (name, at) => canalRow({ after: { ...person(9, name), id: `nine${at}` }, ms: START_MS + 9e5 + at });
  const broken = (name) => `{"table":"t","email":"${name}@old.example", broken`;
  const before = await site.run([...history(PEOPLE), unfit(`${ADA}x`, 1), unfit("eve", 2), broken(ADA), broken("eve")]);
  expect(before.counts.quarantined).toBe(4);
  await site.erase(`${BY_EMAIL} OR name = '${ADA}x'`);
  const [{ body }] = await finishedRequests(site.storage);
  expect(body.changefeeds.default.outcome).toMatchObject({
    changes: { quarantine: 2 },
    caveats: [expect.stringContaining("1 that do not")],
  });
  expect(await site.holding(ADA)).toEqual([]);
  expect(await Array.fromAsync(listQuarantine(site.storage, "default"))).toHaveLength(4);
  await redrive(site.storage, "default", { dms: {} });
  expect([(await site.run([])).counts.quarantined, await site.rows()]).toEqual([2, KEPT]);
});

test("the command shows, refuses, erases, and erases a delete that was still on its way", async () => {
  const site = erasureSite(PLAIN);
  await site.run(history(PEOPLE));
  const erase = (table, where, ...args) =>
    tailrace(["erase", table, "--where", where, "--state", site.path("state"), ...args]);
  const held = await site.holding(ADA);
  const [shown, ...refused] = await Promise.all([
    erase("shop.t", BY_EMAIL),
    erase("shop.tt", BY_EMAIL, "--yes"),
    erase("shop.t", "emial = 'a'", "--yes"),
    erase("shop.t", "id = 1; DROP TABLE t", "--yes"),
  ]);
  expect(shown.stdout).toMatch(/Would erase 1 row, with these versions: 4 in the log, 5 in the lake/);
  expect(refused.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual(
    [/^2 .*mean "shop\.t/, /^2 .*mean "email/, /^2 .*--where/].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(await site.holding(ADA)).toEqual(held);

  const { code, stderr } = await erase("shop.t", BY_EMAIL, "--yes");
  expect([code, stderr.includes(ADA), await site.holding(ADA), await site.rows()]).toEqual([0, false, [], KEPT]);
  expect(stderr).toMatch(/The source may still have 1 row.*versioned bucket/s);
  expect((await tailrace(["status", "--state", site.path("state")])).stdout).toContain("Erasure from shop.t");
  const [last] = PEOPLE.flat()
    .findLast((step) => step[1]?.id === 7)
    .slice(1);
  await site.run(history([...PEOPLE, [[last, undefined]], [[undefined, person(7, "heir")]]]).slice(-2));
  expect([await site.holding(ADA), await site.rows()]).toEqual([[], [...KEPT, "7 heir heir@example.com"]]);
});

test("a history tells two rows of one key apart, where the log is swept and one commit has both", async () => {
  const site = erasureSite(ICEBERG);
  const records = history([
    CREATE,
    [[undefined, person(1, ADA)]],
    [[person(1, ADA), undefined]],
    [[undefined, person(1, "heir")]],
  ]);
  for (const part of [records.slice(0, 2), records.slice(2)]) await site.run(part);
  await site.sweep();
  await site.erase(`name = '${ADA}'`);
  expect([await site.holding(ADA), await site.rows()]).toEqual([[], ["1 heir heir@example.com"]]);
});

describe("a current row that has never matched stays", () => {
  const [ada, heir] = [person(1, ADA), person(1, "heir")];
  /** Each step is a commit of its own. */
  async function siteAfter(steps, options, config = "") {
    const site = erasureSite(options, { config });
    const upTo = (count) => history([CREATE, ...steps.slice(0, count)]);
    for (const at of steps.keys()) await site.run(upTo(at + 1).slice(at && upTo(at).length));
    return site;
  }
  const outcomeIn = async ({ storage }) => (await finishedRequests(storage))[0].body.changefeeds.default.outcome;
  const handover = (from, to) => [
    [[undefined, from]],
    [
      [from, undefined],
      [undefined, to],
    ],
  ];

  test.each([PLAIN, ICEBERG, "protocol=iceberg"])(
    "and is reported, where the log is swept and it took the key in the next step: %s",
    async (options) => {
      const site = await siteAfter(handover(ada, heir), options);
      await site.sweep();
      await site.erase(`name = '${ADA}'`);
      expect([await site.holding(ADA), await site.rows()]).toEqual([[], ["1 heir heir@example.com"]]);
      expect(await outcomeIn(site)).toMatchObject({
        isIncomplete: true,
        caveats: [expect.stringContaining("by its key")],
      });
    },
  );

  test("where the log is swept, and it differs only in its key from a row that was deleted just before", async () => {
    const site = await siteAfter(handover(person(1, "twin"), person(2, "twin")), PLAIN);
    await site.sweep();
    const erase = (...args) =>
      tailrace(["erase", "shop.t", "--where", "id = 1", "--state", site.path("state"), ...args]);
    expect((await erase()).stdout).toMatch(/These would stay:\nid\s+2\n/);
    expect([(await erase("--yes")).code, await site.rows()]).toEqual([1, ["2 twin twin@example.com"]]);
  });

  test.each([PLAIN, "protocol=iceberg"])(
    "where only a hidden column tells it from the key's last row: %s",
    async (options) => {
      const [first, second] = [person(1, "same", ADA), person(1, "same")];
      const steps = [[[undefined, first]], [[first, undefined]], [[undefined, second]]];
      const site = await siteAfter(steps, options, hiding(["*", "!email"]));
      await site.erase(`email = '${ADA}'`);
      expect([await site.holding(ADA), await site.rows(), (await outcomeIn(site)).caveats]).toEqual([
        [],
        ["1 same"],
        [],
      ]);
    },
  );
});

test("the command fails where it leaves the rows in a lake of TiCDC's layout", async () => {
  const site = erasureSite("protocol=csv");
  await site.run(history(PEOPLE));
  const { code, stderr } = await tailrace([
    "erase",
    "shop.t",
    "--where",
    BY_EMAIL,
    "--state",
    site.path("state"),
    "--yes",
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("are not rewritten")]);
});

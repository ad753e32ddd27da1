import { describe, expect, test } from "vitest";
import { sumOf } from "../../lib/iceberg/data-file.ts";
import { expireSnapshots } from "../../lib/iceberg/maintenance/expire.ts";
import { maintain, upkeepDueMs } from "../../lib/iceberg/maintenance/maintain.ts";
import { removeOrphans } from "../../lib/iceberg/maintenance/orphans.ts";
import { reachableFrom } from "../../lib/iceberg/maintenance/reachable.ts";
import { readManifestList } from "../../lib/iceberg/manifests.ts";
import { currentSnapshot } from "../../lib/iceberg/metadata.ts";
import { liveGroups, planScan, readLiveRows } from "../../lib/iceberg/scan.ts";
import { stageSnapshot } from "../../lib/iceberg/snapshot.ts";
import { memoryObjects } from "../../lib/stores/memory.ts";
import {
  catalogAt,
  committed,
  fieldsOf,
  KEYED,
  NAME,
  rowsOf,
  stageUpserts,
  testRuntime,
  upsert,
  writeRows,
} from "../support/iceberg.ts";
import { icebergWorld } from "../support/iceberg-sink.ts";
import { seeded, seeds } from "../support/random.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const BUCKETS = { ...KEYED, partitionFields: [{ "source-id": 1, name: "b", transform: "bucket[2]" }] };

/** A lake in memory, on a clock of its own. Each `open` is another process, whose requests go through `around`. */
async function lake(definition = KEYED) {
  const clock = { nowMs: Date.UTC(2026, 0, 1) };
  const runtime = { ...testRuntime(), nowMs: () => clock.nowMs };
  const store = memoryObjects(runtime.nowMs);
  function open(around = (request) => request()) {
    const wrapped = ["get", "getRange", "getTagged", "create", "replace", "delete"].map((method) => [
      method,
      (...args) => around(() => store[method](...args), method, args),
    ]);
    const openStore = () => ({ ...store, ...Object.fromEntries(wrapped) });
    return catalogAt({ kind: "files", location: "s3://lake/" }, { runtime, openStore });
  }
  const catalog = await open();
  const world = {
    clock,
    runtime,
    store,
    open,
    catalog,
    table: (await catalog.create(NAME, definition)).table,
    reload: async () => (await open()).load(NAME),
    async write(rows, options) {
      world.table = await upsert(catalog, world.table, rows, { runtime, ...options });
    },
    async maintain(options) {
      world.table = await maintain(catalog, world.table, {
        runtime,
        retentionMs: 7 * DAY,
        hasTime: () => true,
        ...options,
      });
    },
    paths: async () => (await Array.fromAsync(store.list(""))).map(({ key }) => `s3://lake/${key}`),
    /** The files hold exactly what the snapshots need. */
    async expectTidy() {
      const table = await world.reload();
      const stored = (await world.paths()).filter((path) => /\.(avro|parquet)$/.test(path));
      expect(stored).toEqual([...(await reachableFrom(table, table.metadata.snapshots))].sort());
    },
  };
  return world;
}

const range = (count, from = 0) => Array.from({ length: count }, (_, at) => BigInt(from + at));

describe("compaction", () => {
  test("keeps a churning table in few files, sorted by key, and passes the writer's notes on", async () => {
    const [world, random, model] = [await lake(), seeded(1), new Map()];
    for (let round = 0; round < 40; round++) {
      const rows = random
        .shuffled(range(50))
        .slice(0, 6)
        .map((id) => [id, round]);
      for (const [id, n] of rows) model.set(id, n);
      await world.write(rows, { summary: { "tailrace.step": String(round), other: "x" } });
      await world.maintain();
      const { tasks, deleteFiles } = await planScan(world.table);
      expect(tasks.length + deleteFiles.length).toBeLessThan(10);
      expect(currentSnapshot(world.table.metadata).summary["tailrace.step"]).toBe(String(round));
    }
    const table = await world.reload();
    expect(new Map(await rowsOf(table))).toEqual(model);
    const { summary } = table.metadata.snapshots.find((snapshot) => snapshot.summary["tailrace.upkeep"]);
    expect(summary).toMatchObject({ operation: "replace", "total-data-files": "1", "total-delete-files": "0" });
    expect(summary.other).toBeUndefined();
    for (const task of (await planScan(table)).tasks) {
      for await (const { columns } of readLiveRows(table.io, task, KEYED.schema.fields))
        expect(columns[0]).toEqual(columns[0].toSorted((a, b) => Number(a - b)));
    }
  });

  test("leaves a large file alone, merging its delete files, until a fifth of its rows are gone", async () => {
    const [world, random] = [await lake(), seeded(2)];
    await world.write(range(100_000).map((id) => [id * 1_000_003n, random.below(2 ** 31)]));
    const [{ file: large }] = (await planScan(world.table)).tasks;
    for (const id of range(12)) {
      await world.write([], { gone: [id * 1_000_003n] });
      await world.maintain();
    }
    const light = await planScan(world.table);
    expect(light.tasks.map(({ file }) => file.path)).toEqual([large.path]);
    expect(light.deleteFiles.length).toBeLessThan(5);
    expect(await rowsOf(await world.reload())).toHaveLength(99_988);

    await world.write([], { gone: range(21_000).map((id) => id * 1_000_003n) });
    await world.maintain();
    const heavy = await planScan(world.table);
    expect([sumOf(heavy.tasks, ({ file }) => file.recordCount), heavy.deleteFiles]).toEqual([79_000, []]);
  });

  test("leaves a small table with one file and no deletes once it has gone quiet, and then leaves it alone", async () => {
    const world = await lake();
    await world.write(range(100).map((id) => [id, 0]));
    await world.write([[1n, 1]]);
    const filesAfter = async (ms) => {
      world.clock.nowMs += ms;
      await world.maintain();
      const { tasks, deleteFiles } = await planScan(world.table);
      return [tasks.length, deleteFiles.length, world.table.metadata["last-sequence-number"]];
    };
    expect([await filesAfter(MINUTE), await filesAfter(9 * MINUTE), await filesAfter(DAY)]).toEqual([
      [2, 1, 2],
      [1, 0, 3],
      [1, 0, 3],
    ]);
  });

  test("merges interleaved files that outgrow its memory into row groups that do not overlap", async () => {
    const world = await lake({ ...KEYED, schema: { fields: fieldsOf({ id: "long", wide: "binary" }) } });
    const wide = Buffer.alloc(100_000);
    for (const part of range(5)) await world.write(range(500).map((id) => [id * 5n + part, wide]));
    await world.maintain();
    const [task, ...others] = (await planScan(world.table)).tasks;
    const bounds = (await liveGroups(world.table.io, task)).map((group) => group.bounds(KEYED.schema.fields[0]));
    expect([task.file.recordCount, others, bounds.length > 10]).toEqual([2500, [], true]);
    expect(bounds.map(({ lower }) => lower)).toEqual([0n, ...bounds.slice(0, -1).map(({ upper }) => upper + 1n)]);
  });

  test("never merges across a sequence number that is to be kept apart", async () => {
    const world = await lake();
    for (const id of range(12)) await world.write([[id, 0]]);
    await world.maintain({ keepApart: [6] });
    const files = (await planScan(await world.reload())).tasks.map(({ file }) => [
      file.sequenceNumber,
      file.recordCount,
    ]);
    expect(files.sort(([a], [b]) => a - b)).toEqual([
      [6, 6],
      [12, 6],
    ]);
  });

  test("gives way to a commit that came first, and does nothing without time", async () => {
    const world = await lake();
    for (const id of range(6)) await world.write([[id, 0]]);
    const stale = world.table;
    await world.write([], { gone: [0n] });
    const upkeep = { runtime: world.runtime, retentionMs: DAY };
    expect(await maintain(world.catalog, world.table, { ...upkeep, hasTime: () => false })).toBe(world.table);
    expect(await maintain(world.catalog, stale, { ...upkeep, hasTime: () => true })).toBeUndefined();
    expect(await rowsOf(await world.reload())).toHaveLength(5);
  });

  test("of several large tables takes turns, and one whose turn comes too late does nothing", async () => {
    const { catalog, runtime } = await lake();
    const tables = [];
    for (const name of ["a", "b", "c"]) {
      let { table } = await catalog.create({ ...NAME, name }, KEYED);
      for (const part of range(5)) {
        const added = await writeRows(
          table,
          range(9000).map((id) => [id * 5n + part, 0]),
        );
        table = await committed(catalog, table, stageSnapshot(table, { added }, runtime));
      }
      tables.push(table);
    }
    let commits = 0;
    const counting = { ...catalog, commit: (...args) => catalog.commit(...args).finally(() => commits++) };
    const upkeep = { runtime, retentionMs: DAY, hasTime: () => commits < 1 };
    const after = await Promise.all(tables.map((table) => maintain(counting, table, upkeep)));
    expect(after.map(({ metadata }) => metadata.snapshots.length).sort()).toEqual([5, 5, 6]);
  });

  test("manifests stay few without it, as files pile up", async () => {
    const world = await lake();
    const [file] = await writeRows(world.table, [[1n, 1]]);
    for (let round = 0; round < 30; round++) {
      const added = range(110).map((at) => ({ ...file, path: `${file.path}.${round}.${at}` }));
      world.table = await committed(world.catalog, world.table, stageSnapshot(world.table, { added }, world.runtime));
    }
    const table = await world.reload();
    expect((await readManifestList(table.io, currentSnapshot(table.metadata))).length).toBeLessThan(14);
    expect((await planScan(table)).tasks).toHaveLength(3300);
  });
});

describe("expiry", () => {
  test("keeps every snapshot for an hour, then the last of each hour, and a quiet table ends with one", async () => {
    const world = await lake();
    for (let round = 0; round < 30; round++) {
      await world.write([[1n, round]]);
      world.clock.nowMs += 10 * MINUTE;
    }
    const states = async () => {
      const table = await world.reload();
      const own = table.metadata.snapshots.filter(({ summary }) => summary.operation !== "replace");
      return Promise.all(own.map(async (snapshot) => (await rowsOf(table, snapshot))[0][1]));
    };
    await world.maintain();
    expect(await states()).toEqual([5, 11, 17, 23, 24, 25, 26, 27, 28, 29]);
    await world.expectTidy();

    const endMs = world.clock.nowMs + 7 * DAY + HOUR;
    while (world.table.metadata.snapshots.length > 1) {
      world.clock.nowMs = upkeepDueMs(world.table.metadata, 7 * DAY);
      expect(world.clock.nowMs).toBeLessThan(endMs);
      await world.maintain();
    }
    expect(await rowsOf(await world.reload())).toEqual([[1n, 29]]);
    await world.expectTidy();
  });

  test("another engine's compaction does not stand for its hour in place of the snapshot with the commit-ts", async () => {
    const world = await lake();
    const summary = { "tailrace.commit-ts": "7" };
    for (const change of [{ summary }, { rewrite: true }]) {
      world.table = await committed(world.catalog, world.table, stageSnapshot(world.table, change, world.runtime));
      world.clock.nowMs += MINUTE;
    }
    world.clock.nowMs += DAY;
    await world.maintain();
    expect(world.table.metadata.snapshots[0].summary).toMatchObject(summary);
  });

  test("a commit a second leaves a few hundred snapshots and about twenty versions of the metadata", async () => {
    const world = await lake();
    for (let round = 0; round < 280; round++) {
      world.table = await committed(world.catalog, world.table, stageSnapshot(world.table, {}, world.runtime));
      world.clock.nowMs += 1000;
      await world.maintain();
    }
    expect(world.table.metadata.snapshots.length).toBeLessThan(260);
    expect((await world.paths()).filter((path) => path.endsWith(".json")).length).toBeLessThanOrEqual(21);
  });

  test("keeps a tagged snapshot, and the files that a rollback brought back", async () => {
    const world = await lake();
    await world.write([[1n, 1]]);
    const [first] = world.table.metadata.snapshots;
    const commit = async (updates) =>
      Object.assign(world, { table: await committed(world.catalog, world.table, updates) });
    for (const change of [{ removed: "all" }, {}, { parent: first }, { removed: "all" }])
      await commit(stageSnapshot(world.table, change, world.runtime));
    const ids = world.table.metadata.snapshots.map((snapshot) => snapshot["snapshot-id"]);
    world.table = await expireSnapshots(world.catalog, world.table, [ids[0]]);
    await commit([{ action: "set-snapshot-ref", "ref-name": "kept", type: "tag", "snapshot-id": ids[3] }]);
    await world.maintain({ retentionMs: 0 });
    const table = await world.reload();
    expect(await Promise.all(table.metadata.snapshots.map((snapshot) => rowsOf(table, snapshot)))).toEqual([
      [[1n, 1]],
      [],
    ]);
    await world.expectTidy();
  });

  test("deletes nothing outside the table's folder", async () => {
    const world = await lake();
    const [file] = await writeRows(world.table, [[1n, 1]]);
    const outside = ["s3://lake/shop/orders2/data/a.parquet", "s3://lake/shop/orders/../a.parquet"];
    await world.table.io.write(outside[0], Buffer.from("x"));
    for (const change of [{ added: outside.map((path) => ({ ...file, path })) }, { removed: "all" }])
      world.table = await committed(world.catalog, world.table, stageSnapshot(world.table, change, world.runtime));
    await world.maintain({ retentionMs: 0 });
    expect(world.table.metadata.snapshots).toHaveLength(1);
    expect(await world.paths()).toContain(outside[0]);
  });
});

test.each([
  ["1s", 1000],
  ["7d", 7 * DAY],
])(
  "a changefeed that gets no more records still expires snapshots after %s, and then has a round an hour",
  async (text, retentionMs) => {
    const world = icebergWorld({ options: `snapshot-retention=${text}` });
    const insert = (id) =>
      JSON.stringify({
        database: "shop",
        table: "t",
        type: "insert",
        ts: 1,
        data: { id },
        primary_key_columns: ["id"],
      });
    for (const id of [1, 2]) await world.play(insert(id));
    expect((await world.load()).metadata.snapshots).toHaveLength(2);
    const roundsAfter = async (ms) => {
      world.nowMs += ms;
      await world.play();
      return (await Array.fromAsync(world.storage.objects.list("rounds/"))).length;
    };
    await roundsAfter(retentionMs * 1.01);
    await roundsAfter(retentionMs * 1.01);
    expect((await world.load()).metadata.snapshots).toHaveLength(1);
    expect(await world.rows()).toEqual(["1", "2"]);
    await roundsAfter(2 * HOUR);
    const rounds = await roundsAfter(2 * HOUR);
    expect([await roundsAfter(50 * MINUTE), await roundsAfter(10 * MINUTE)]).toEqual([rounds, rounds + 1]);
  },
);

describe("orphan removal", () => {
  test("takes, in steps, only what Tailrace wrote for this table over three days ago and never committed", async () => {
    const world = await lake();
    await world.write([[1n, 1]]);
    for (const key of ["data/theirs.parquet", "metadata/theirs.avro", "notes.txt"])
      await world.store.create(`shop/orders/${key}`, Buffer.from("x"));
    const needed = await world.paths();
    await stageUpserts(world.table, [[1n, 2]], { runtime: world.runtime });
    world.clock.nowMs += 2 * DAY;
    const [recent] = await writeRows(world.table, [[2n, 2]]);
    world.clock.nowMs += 2 * DAY;
    let steps = 0;
    for (; upkeepDueMs(world.table.metadata, DAY) <= world.clock.nowMs; steps++)
      world.table = await removeOrphans(world.catalog, world.table, world.runtime, 4);
    expect(steps).toBeGreaterThan(3);
    const apartFromVersions = (paths) => paths.filter((path) => !path.endsWith(".json")).sort();
    expect(apartFromVersions(await world.paths())).toEqual(apartFromVersions([...needed, recent.path]));
  });

  test("by a process that slept for days takes nothing that was committed meanwhile", async () => {
    const world = await lake();
    const stale = world.table;
    for (const id of range(35)) await world.write([[id, 0]]);
    world.clock.nowMs += 9 * DAY;
    expect(await removeOrphans(world.catalog, stale, world.runtime)).toBeUndefined();
    expect(await rowsOf(await world.reload())).toHaveLength(35);
  });
});

test.each(seeds(4 * Number(process.env.TAILRACE_SEEDS ?? 1)))(
  "kills, lost replies and a stale rival leave every snapshot as it was committed (seed %i)",
  async (seed) => {
    const [world, random] = [await lake(seed % 2 ? KEYED : BUCKETS), seeded(seed)];
    const upkeep = { runtime: world.runtime, retentionMs: 5 * HOUR, hasTime: () => true };
    async function faulty(request) {
      for (let turns = random.below(4); turns > 0; turns--) await null;
      if (random.chance(0.01)) throw new Error("killed");
      const reply = await request();
      if (random.chance(0.01)) throw new Error("killed");
      return reply;
    }
    const surviving = (work) =>
      work.catch((error) => expect(error.message).toMatch(/^killed$|is missing, though the table/));
    const [states, sleepers] = [[new Map()], []];
    const stepOf = (snapshot) => Number(snapshot?.summary["tailrace.step"] ?? 0);

    async function publish(step, rows, gone) {
      const catalog = await world.open(faulty);
      let table = await catalog.load(NAME);
      sleepers.push({ catalog, table });
      if (stepOf(currentSnapshot(table.metadata)) < step) {
        const options = { gone, runtime: world.runtime, summary: { "tailrace.step": String(step) } };
        ({ table } = await catalog.commit(table, await stageUpserts(table, rows, options)));
      }
      if (table) await maintain(catalog, table, upkeep);
      return !!table;
    }
    for (let step = 1; step <= 45; step++) {
      const [gone, ...ids] = random.shuffled(range(12)).slice(0, 4);
      const rows = ids.map((id) => [id, step]);
      states.push(new Map([...states.at(-1), ...rows].filter(([id]) => id !== gone)));
      const rival = sleepers.length > 0 && random.pick(random.chance(0.5) ? sleepers : sleepers.slice(-2));
      const rivalry = rival && surviving(maintain(rival.catalog, rival.table, upkeep));
      while ((await surviving(publish(step, rows, [gone]))) !== true);
      await rivalry;
      world.clock.nowMs += random.chance(0.05) ? 4 * DAY : random.below(40 * MINUTE);

      const table = await world.reload();
      expect(stepOf(currentSnapshot(table.metadata))).toBe(step);
      for (const snapshot of table.metadata.snapshots) {
        const found = await rowsOf(table, snapshot);
        expect([found.length, new Map(found)]).toEqual([states[stepOf(snapshot)].size, states[stepOf(snapshot)]]);
      }
    }
    for (const _ of [1, 2]) {
      world.clock.nowMs += 4 * DAY;
      world.table = await world.reload();
      await world.maintain();
    }
    await world.expectTidy();
  },
);

describe("the files catalog", () => {
  test("a writer whose version's name has been freed again is not told that it committed, and is never read", async () => {
    const world = await lake();
    const stale = world.table;
    for (const id of range(35)) await world.write([[id, 0]]);
    expect(await world.paths()).not.toContain("s3://lake/shop/orders/metadata/v2.metadata.json");
    expect(await world.catalog.commit(stale, await stageUpserts(stale, [[99n, 0]]))).toEqual({ outcome: "unknown" });
    await world.store.delete(["v2.metadata.json", "version-hint.text"].map((file) => `shop/orders/metadata/${file}`));
    expect(await world.catalog.commit(stale, [])).toEqual({ outcome: "unknown" });
    expect(await world.catalog.create(NAME, KEYED)).toEqual({ outcome: "lost" });
    expect(await rowsOf(await world.reload())).toHaveLength(35);
  });

  test.each([["1"], ["1\r\n"], ["junk"], [undefined]])(
    "with the hint %j it finds the last version, and a writer repairs it",
    async (text) => {
      const world = await lake();
      for (const id of range(3)) await world.write([[id, 0]]);
      const key = "shop/orders/metadata/version-hint.text";
      await world.store.delete([key]);
      if (text) await world.store.create(key, Buffer.from(text));
      const reader = await catalogAt(
        { kind: "files", location: "s3://lake" },
        { openStore: () => world.store, readOnly: true },
      );
      expect(await rowsOf(await reader.load(NAME))).toHaveLength(3);
      expect((await world.store.get(key))?.toString()).toBe(text);
      await world.reload();
      expect(String(await world.store.get(key))).toBe("4");
    },
  );

  test.each([
    ["00003-a.metadata.json", "{}", /another catalog/],
    ["v1.metadata.json", '{"secret', /is not the metadata of an Iceberg table/],
    ["v1.metadata.json", '{"format-version":3}', /format version 3/],
    ["version-hint.text", "7", /v7.metadata.json is missing/],
  ])("stops at a folder with %s holding %s", async (file, text, message) => {
    const { store, catalog } = await lake();
    await store.create(`shop/other/metadata/${file}`, Buffer.from(text));
    await expect(catalog.create({ ...NAME, name: "other" }, KEYED)).rejects.toThrow(message);
  });

  test("commits nothing to a copy of a table, whose files are the original's", async () => {
    const { store, catalog } = await lake();
    await store.create("shop/copy/metadata/v1.metadata.json", await store.get("shop/orders/metadata/v1.metadata.json"));
    await expect(catalog.commit(await catalog.load({ ...NAME, name: "copy" }), [])).rejects.toThrow(
      /cannot be moved or copied/,
    );
  });
});

/** The sweep's requests, counted as S3 and DynamoDB would, beside far more than it may remove. */
import { expect, test } from "vitest";
import { Ingester } from "../../lib/delivery/ingest.ts";
import { indexQuarantine, quarantineBatches } from "../../lib/delivery/quarantine.ts";
import { sortKey } from "../../lib/log/log.ts";
import { sweep } from "../../lib/ops/sweep.ts";
import { sweepQuarantine, sweepRounds } from "../../lib/ops/sweep-rounds.ts";
import { DEFAULT_SOURCE } from "../../lib/setup/load.ts";
import { memoryItems, memoryObjects } from "../../lib/stores/memory.ts";

const HOUR_MS = 3_600_000;

function countedStorage() {
  const seen = { nowMs: 0, ids: 0, pages: 0, items: 0 };
  const runtime = { nowMs: () => seen.nowMs, uniqueId: () => `${++seen.ids}` };
  const [objects, items] = [memoryObjects(runtime.nowMs), memoryItems()];
  async function* list(...range) {
    let count = 0;
    seen.pages++;
    for await (const object of objects.list(...range)) {
      if (count++ > 0 && count % 1000 === 1) seen.pages++;
      yield object;
    }
  }
  async function query(...range) {
    const found = await items.query(...range);
    seen.items += found.length;
    return found;
  }
  const keys = async (prefix) => (await Array.fromAsync(objects.list(prefix))).map(({ key }) => key);
  return { seen, keys, storage: { objects: { ...objects, list }, items: { ...items, query }, runtime } };
}

test("ten minutes of rounds go in three listings, while hours of them stay, in any incarnation", async () => {
  const { seen, keys, storage } = countedStorage();
  const key = (incarnation, number) => `rounds/feed/${incarnation}/${sortKey(number)}-a`;
  const last = 6 * 3600;
  for (let number = 1; number <= last; number++) {
    seen.nowMs = number * 1000;
    for (const incarnation of ["new", "old"]) await storage.objects.create(key(incarnation, number), Buffer.alloc(0));
  }
  const state = { incarnation: "new", enqueued: last, flushed: 400 };
  expect(await sweepRounds(storage, { id: "feed", state, tablesKey: key("new", 7) }, 600_500)).toBe(399 + 600);
  expect(seen.pages).toBe(3);
  expect((await keys("rounds/feed/new/")).slice(0, 2)).toEqual([key("new", 7), key("new", 401)]);
  expect((await keys("rounds/feed/old/"))[0]).toBe(key("old", 601));
});

test("a large quarantine is swept a page at a time, of orphans and redriven batches alone", async () => {
  const { seen, keys, storage } = countedStorage();
  const wanted = [];
  for (let number = 1; number <= 1500; number++) {
    const incarnation = number < 700 ? "a" : "ab";
    const key = (attempt, index) => `quarantine/feed/${incarnation}/${sortKey(number)}-${attempt}.${index}`;
    const quarantine = [0, 1].map((index) => ({
      key: key("won", index),
      redrivenMs: (number + index) % 5 ? undefined : 0,
    }));
    for (const name of [key("lost", 0), key("won", 0), key("won", 1)])
      await storage.objects.create(name, Buffer.alloc(0));
    await indexQuarantine(storage, { changefeed: "feed", incarnation, number, manifest: { quarantine } });
    wanted.push(...quarantine.flatMap(({ key, redrivenMs }) => (redrivenMs === undefined ? key : [])));
  }
  for (let sweeps = 0; sweeps < 8; sweeps++) {
    Object.assign(seen, { pages: 0, items: 0 });
    await sweepQuarantine(storage, { id: "feed", state: { incarnation: "ab", flushed: 1500 } }, 1);
    expect(seen.pages).toBe(1);
    expect(seen.items).toBeLessThan(1010);
  }
  expect(await keys("quarantine/")).toEqual(wanted);
  expect((await quarantineBatches(storage, "feed")).map(({ body }) => body.key)).toEqual(wanted);
});

test("an idle shard is listed until its last segment is gone, and then no more", async () => {
  const { seen, keys, storage } = countedStorage();
  await new Ingester(storage, DEFAULT_SOURCE).ingest("idle", [
    { sequence: "1", arrivalMs: 0, data: Buffer.from("{}") },
  ]);
  seen.nowMs = 2 * HOUR_MS;
  const options = { changefeeds: [], logRetentionMs: 0 };
  const crashing = { ...storage, objects: { ...storage.objects, delete: () => Promise.reject(new Error("crash")) } };
  await expect(sweep(crashing, options)).rejects.toThrow("crash");
  expect([await sweep(storage, options), await keys("log/")]).toEqual([1, []]);
  seen.pages = 0;
  expect([await sweep(storage, options), seen.pages]).toEqual([0, 0]);
});

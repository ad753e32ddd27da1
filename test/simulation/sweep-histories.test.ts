/** Histories in which the sweep meets a round. */
import { expect, test } from "vitest";
import { sweep } from "../../lib/ops/sweep.ts";
import { debeziumRow } from "../support/records.ts";
import { ID } from "./sinks.ts";
import { HOUR_MS, writtenWorld } from "./written.ts";

const insert = (id, ms) => debeziumRow({ after: { id, v: 0 }, pos: id * 100, ms });

test("a change that is seconds late is not too old, though the round before it read hours of backlog", async () => {
  const world = writtenWorld();
  await world.arrive(insert(1, world.nowMs));
  world.nowMs += 2 * HOUR_MS;
  const late = insert(2, world.nowMs);
  await world.settle(insert(3, world.nowMs));
  await world.sweep();
  expect(await Array.fromAsync(world.objects.list("log/"))).toHaveLength(1);

  expect((await world.settle(late)).counts).toMatchObject({ late: 1, quarantined: 0 });
  expect(await world.rowsOf()).toEqual(["1 0", "2 0", "3 0"]);
});

test("a sweep that wakes up late does not take a round that another has swept for a damaged one", async () => {
  const world = writtenWorld();
  const { round } = await world.settle(insert(1, world.nowMs));
  world.nowMs += 2 * HOUR_MS;
  let hasSlept = false;
  async function get(key, ...range) {
    if (key === round && !hasSlept) {
      hasSlept = true;
      await world.settle(insert(2, world.nowMs));
      await world.sweep();
    }
    return world.objects.get(key, ...range);
  }

  await sweep({ ...world.storage, objects: { ...world.objects, get } }, { changefeeds: [ID], logRetentionMs: 0 });
  expect([hasSlept, await world.objects.get(round)]).toEqual([true, undefined]);
  expect(await world.rowsOf()).toEqual(["1 0", "2 0"]);
});

/** The end of every history: hours with no records, in which the work must not grow with the time or with what is kept. */
import assert from "node:assert/strict";

const HOUR_MS = 3_600_000;

export async function checkSilence(world) {
  const { stream, objects } = world;
  const coldStartAfter = (ms) => Object.assign(world, { nowMs: world.nowMs + ms, warm: undefined }).deliver();
  const roundKeys = async () => (await Array.fromAsync(objects.list("rounds/"))).map(({ key }) => key);
  async function checkSweep() {
    const [{ list }, before] = [objects, await roundKeys()];
    let listed = 0;
    objects.list = async function* (...range) {
      for await (const object of list(...range)) {
        if (object.key.startsWith("rounds/")) listed++;
        yield object;
      }
    };
    await world.sweep();
    objects.list = list;
    const kept = await roundKeys();
    // It may also meet the catalog, and the first round that stays.
    assert(listed <= before.length - kept.length + 2, "the sweep lists rounds that it keeps");
    return kept;
  }

  await checkSweep();
  await coldStartAfter(2 * HOUR_MS);
  for (const shard of stream.shards) shard.reads = 0;
  await coldStartAfter(60_000);
  for (const { open, reads } of stream.shards) assert.equal(reads, open ? 1 : 0, "a quiet shard is searched again");

  const numbers = (await checkSweep()).filter((key) => !key.endsWith(".tables")).map((key) => key.split("-")[0]);
  assert(new Set(numbers).size <= 1, "the sweep leaves flushed rounds");
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { directoryItems } from "../../lib/stores/directory-items.ts";
import { directoryObjects } from "../../lib/stores/directory-objects.ts";
import { scratch } from "../support/scratch.ts";

const counter = { partition: "counter", sort: "counter" };

test("processes that race, stall and are killed never win the same write, nor leave half a file", async () => {
  const folder = scratch();
  const wins = [];
  async function liveAndDie(lifeMs) {
    const child = spawn(process.execPath, [join(import.meta.dirname, "racing-writer.ts"), folder], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const closed = once(child, "close");
    let output = "";
    child.stdout.on("data", (chunk) => {
      output += chunk;
    });
    await Promise.race([once(child.stdout, "data"), closed]);
    await sleep(lifeMs);
    // Long enough for the others to break its lock, if it holds one.
    child.kill("SIGSTOP");
    await sleep(lifeMs % 2 ? 400 : 0);
    child.kill("SIGCONT");
    await sleep(lifeMs);
    child.kill("SIGKILL");
    expect(await closed).toEqual([null, "SIGKILL"]);
    wins.push(...output.trim().split("\n"));
  }
  const lives = [13, 70, 41, 122, 87, 35];
  await Promise.all(
    [0, 1, 2].map(async (shift) => {
      for (const lifeMs of lives) await liveAndDie(lifeMs + shift);
    }),
  );

  const items = directoryItems(`${folder}/items`);
  const objects = directoryObjects(`${folder}/objects`);
  expect(wins.length).toBeGreaterThan(50);
  expect(new Set(wins).size).toBe(wins.length);
  const unreported = (await items.get(counter)).body + Number(await objects.get("counter")) - wins.length;
  expect(unreported).toBeGreaterThanOrEqual(0);
  expect(unreported).toBeLessThanOrEqual(3 * lives.length);
  for await (const { key } of objects.list("files/")) {
    expect((await objects.get(key)).equals(Buffer.alloc(300_000, Number(key.slice(6))))).toBe(true);
  }

  await objects.create("last", Buffer.from(""));
  expect(readdirSync(`${folder}/objects`).filter((name) => name.startsWith("."))).toEqual([]);
});

test("a lock whose holder has stalled is broken", async () => {
  const folder = scratch();
  const objects = directoryObjects(folder);
  await objects.create("k", Buffer.from("1"));
  mkdirSync(`${folder}/.tailrace-lock`);
  writeFileSync(`${folder}/.tailrace-lock/.tailrace-${process.pid}-stalled`, "stale");
  expect(await objects.replace("k", Buffer.from("2"), (await objects.getTagged("k")).tag)).toBe("replaced");
  expect(readdirSync(folder)).toEqual(["k"]);
});

test("reading creates no folder", async () => {
  const folder = scratch();
  await directoryItems(`${folder}/a`).query("p");
  await directoryObjects(`${folder}/b`).get("k");
  expect(readdirSync(folder)).toEqual([]);
});

test("an item file that is cut short, or from a later release, is refused by name", async () => {
  const folder = scratch();
  const items = directoryItems(folder);
  await items.put({ ...counter, revision: "r", body: 1 }, undefined);
  writeFileSync(`${folder}/counter/.DS_Store`, "");
  expect(await items.query("counter")).toHaveLength(1);
  writeFileSync(`${folder}/counter/counter.json`, '{"format":1,"rev');
  await expect(items.get(counter)).rejects.toThrow(
    "counter/counter.json is missing from Tailrace's own storage, or damaged",
  );
  writeFileSync(`${folder}/counter/counter.json`, '{"format":2}');
  await expect(items.get(counter)).rejects.toThrow("has format 2");
});

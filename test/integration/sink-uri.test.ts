/** Where `tailrace run` takes its sink from. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { changefeedFromOptions } from "../../lib/setup/changefeed.ts";
import { tailrace } from "../support/cli.ts";
import { canalRow } from "../support/records.ts";
import { scratch } from "../support/scratch.ts";

const URI = 'sink-uri = "stdout://from-file?protocol=canal-json"\n';

function runWith(toml, args = []) {
  const path = join(scratch(), "tailrace.toml");
  writeFileSync(path, toml);
  return tailrace(["run", "-", "--config", path, ...args], { input: `${canalRow({ after: { id: 1 } })}\n` });
}

test.each([
  ["a tailrace.toml", `[changefeeds.events]\n${URI}`, [], "from-file"],
  ["a changefeed file", URI, [], "from-file"],
  ["the flag first", `[changefeeds.events]\n${URI}`, ["--sink-uri", "stdout://flag?protocol=debezium"], "flag"],
])("the sink is taken from %s", async (_, toml, args, topic) => {
  const { code, stdout } = await runWith(toml, args);
  expect([code, JSON.parse(stdout).topic]).toEqual([0, topic]);
});

test("with no sink anywhere, both ways to name one are given", async () => {
  for (const { code, stderr } of [await runWith(""), await tailrace(["run", "-"])])
    expect([code, stderr]).toEqual([2, expect.stringContaining("Give --sink-uri, or a --config file")]);
});

test("a bucket that only a deployment makes is refused, with what to give instead", async () => {
  const { code, stderr } = await runWith('[changefeeds.lake]\nsink-uri = "s3://{bucket}/cdc?protocol=csv"\n');
  expect([code, stderr]).toEqual([2, expect.stringMatching(/cdk deploy.*--sink-uri/)]);
});

test.each([
  ["file:///lake?protocol=csv", 40 << 20],
  ["file:///lake?protocol=csv&max-round-bytes=1000", 1000],
  ["file:///lake?protocol=iceberg", 32 << 20],
  ["stdout://?protocol=canal-json", 32 << 20],
])("a round of %s reads up to %i bytes", (uri, bytes) => {
  expect(changefeedFromOptions("f", uri).maxRoundBytes).toBe(bytes);
});

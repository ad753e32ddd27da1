import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { packAggregates } from "../../lib/sources/kpl.ts";
import { startTailrace, tailrace } from "../support/cli.ts";
import { seeded } from "../support/random.ts";
import { canalRow, debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { brief, CSV, csvRows, filesIn, run, runArguments } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const insert = (id, v = "a") => canalRow({ after: { id, v }, ms: START_MS + id });
const stateful = { args: ["--state", "state"] };
const schema = "USE shop; CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(40));";

describe("--state", () => {
  test("killed at random moments and rerun, it writes each row once and changes no published file", async () => {
    const [folder, random] = [scratch(), seeded(7)];
    const ids = Array.from({ length: 60_000 }, (_, id) => id);
    const config = "max-round-bytes = 200000\n[source]\nsettle = '100ms'";
    const args = runArguments(
      ids.map((id) => insert(id)),
      { folder, config, args: ["--state", join(folder, "state"), "--shards", "3", "--batch-size", "400"] },
    );
    const checkpoint = () =>
      existsSync(join(folder, "lake/metadata")) && readFileSync(join(folder, "lake/metadata"), "utf8");
    const published = {};
    let kills = 0;
    for (let code; code !== 0; kills++) {
      const [before, { child, done }] = [checkpoint(), startTailrace(args)];
      await vi.waitUntil(() => checkpoint() !== before || child.exitCode !== null, { timeout: 60_000, interval: 2 });
      await sleep(random.below(40));
      if (kills < 15) child.kill("SIGKILL");
      ({ code } = await done);
      expect([0, null]).toContain(code);
      const files = filesIn(join(folder, "lake"));
      expect(files).toMatchObject(published);
      for (const [path, text] of Object.entries(files)) if (/\.(csv|json)$/.test(path)) published[path] = text;
    }
    expect(kills).toBeGreaterThan(3);
    expect(csvRows(published).map(({ id }) => Number(id))).toEqual(ids);
  });

  test("takes only what is new of a file that has grown, and refuses one that has changed", async () => {
    const { folder } = await run([insert(1), insert(2)], stateful);
    const path = join(folder, "records.jsonl");
    appendFileSync(path, insert(3));
    const grown = await run(path, { folder, ...stateful });
    expect([brief(grown.files), grown.counts.duplicates]).toEqual([["I 1 a", "I 2 a", "I 3 a"], 0]);
    const changed = await run([insert(1), insert(2, "b"), insert(3)], { folder, ...stateful });
    expect(changed).toMatchObject({
      code: 1,
      files: grown.files,
      stderr: expect.stringContaining("is not what it was"),
    });
  });

  test("status, pause, resume and a replay into a fresh prefix", async () => {
    const { folder } = await run([insert(1), insert(2)], stateful);
    const operate = (...args) => tailrace([...args, "--state", "state"], { cwd: folder });
    await operate("pause");
    const [status] = JSON.parse((await operate("status", "--json")).stdout).changefeeds;
    expect(status).toMatchObject({
      state: "paused",
      enqueued: 1,
      flushed: 1,
      lagMs: 0,
      counts: { delivered: 2 },
      shards: [{ logged: 1, passed: 1 }],
    });
    expect((await operate("status")).stdout).toMatch(/default: paused.*checkpoint.*threshold.*shardId-0/s);
    const again = (settings) => run(join(folder, "records.jsonl"), { folder, ...stateful, ...settings });
    expect((await again()).code).toBe(1);

    await operate("resume", "--from", new Date(START_MS + 2).toISOString());
    expect((await again()).stderr).toContain("Give the sink a new prefix");
    await again({ sink: `file://${folder}/fresh?${CSV}` });
    expect(brief(filesIn(join(folder, "fresh")))).toEqual(["I 2 a"]);
  });
});

describe("order", () => {
  const change = (pos, before, after, rest) => debeziumRow({ pos, before, after, ...rest });
  const [v1, v2, v3] = ["1", "2", "3"].map((v) => ({ id: 1, v }));

  test("a binlog's steps keep their order, disorder is undone, and resends and tombstones go", async () => {
    const four = { id: 4, v: "x" };
    const records = [
      change(900, v1, v2),
      change(400, null, v1),
      "null",
      change(1000, null, four, { gtid: "g" }),
      change(1100, four, null, { gtid: "g" }),
      change(900, v1, v2),
    ];
    const { files, counts } = await run(records, { schema, args: ["--shards", "3"] });
    expect(brief(files)).toEqual(["I 1 1", "U 1 2", "I 4 x", "D 4 x"]);
    expect(counts).toMatchObject({ records: 6, rows: 5, delivered: 4, duplicates: 1, late: 0 });
  });

  async function inTwoRuns(first, second) {
    const { folder } = await run(first, { schema, ...stateful });
    writeFileSync(join(folder, "later.jsonl"), second.join("\n"));
    const again = () => run(join(folder, "later.jsonl"), { folder, schema, ...stateful });
    return { ...(await again()), again };
  }

  test("a late change never overwrites a newer one, and is delivered if nothing has outdated it", async () => {
    const { code, files, counts } = await inTwoRuns(
      [change(900, v2, v3)],
      [change(400, v1, v2), change(500, null, { id: 2, v: "x" }), change(4, null, v1, { snapshot: true })],
    );
    expect([code, brief(files)]).toEqual([3, ["U 1 3", "I 2 x"]]);
    expect(counts).toMatchObject({ late: 2, quarantined: 2, delivered: 2 });
  });

  test("a late TRUNCATE behind newer rows stops the changefeed", async () => {
    const { code, stderr } = await inTwoRuns([change(900, null, v1)], [debeziumDdl("TRUNCATE t", { pos: 400 })]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("late-truncate")]);
  });

  test("a position reset stops it until resume --new-epoch", async () => {
    const stopped = await inTwoRuns(
      [change(900, null, v1, { file: 5 })],
      [change(4, v1, v2, { server: 2, ms: START_MS + 1000 })],
    );
    expect([stopped.code, stopped.stderr]).toEqual([1, expect.stringContaining("resume --new-epoch")]);
    await tailrace(["resume", "--new-epoch", "--state", "state"], { cwd: stopped.folder });
    expect(brief((await stopped.again()).files)).toEqual(["I 1 1", "U 1 2"]);
  });

  test.each([
    ["none", 0],
    ["table", 1],
  ])("a transaction past max-transaction-bytes, with transaction-atomicity %s", async (atomicity, code) => {
    const records = Array.from({ length: 500 }, (_, id) => canalRow({ after: { id, v: "a" }, ms: START_MS }));
    const options = `${CSV}&max-transaction-bytes=5000&max-round-bytes=5000&transaction-atomicity=${atomicity}`;
    const result = await run(records, { options, args: ["--batch-size", "50"] });
    expect([result.code, csvRows(result.files).length, result.counts.cut > 0]).toEqual(
      code === 0 ? [0, 500, true] : [1, 0, false],
    );
  });
});

describe("input", () => {
  const records = [insert(1, "é"), insert(2)];
  const indented = records.map((record) => record.replaceAll(',"', ',\n  "'));
  const aggregate = packAggregates(
    records.map((record) => Buffer.from(record)),
    { partitionKey: "a" },
  )[0];
  const lambdaEvent = (...payloads) =>
    Buffer.from(JSON.stringify({ Records: payloads.map((data) => ({ kinesis: { data: data.toString("base64") } })) }));

  test.each([
    ["CRLF, a BOM and blank lines", Buffer.from(`\ufeff${records.join("\r\n\r\n")}`)],
    ["indented", Buffer.from(indented.join("\n"))],
    ["an array", Buffer.from(`[\n${indented.join(",\n")}\n]\n`)],
    ["gzip", gzipSync(records.join("\n"))],
    ["a KPL aggregate", aggregate],
    ["a Lambda event", lambdaEvent(aggregate)],
  ])("%s gives the same rows", async (_, bytes) => {
    expect(brief((await run(bytes)).files)).toEqual(["I 1 é", "I 2 a"]);
  });

  test("standard input", async () => {
    const { stdout } = await tailrace(["run", "-", "--sink-uri", "stdout://?protocol=canal-json"], {
      input: records.join("\n"),
    });
    expect(
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).value.data[0].id),
    ).toEqual(["1", "2"]);
  });

  test.each([
    ["truncated", Buffer.from(insert(9).slice(0, 120))],
    ["deeply nested", Buffer.from(`{"data":${"[".repeat(200_000)}${"]".repeat(200_000)}}`)],
    ["oversized", Buffer.from(insert(9, "x".repeat(40 << 20)))],
    ["not UTF-8", Buffer.from(insert(9, "\xff\xfe"), "latin1")],
    ["a corrupt aggregate", Buffer.concat([aggregate.subarray(0, -1), Buffer.from("?")])],
    ["of no producer", Buffer.from('{"hello":"world"}')],
  ])("a record that is %s is quarantined with its bytes, and its neighbours are delivered", async (_, bad) => {
    const { code, counts, files, folder } = await run(
      lambdaEvent(Buffer.from(records[0]), bad, Buffer.from(records[1])),
      stateful,
    );
    expect([code, brief(files)]).toEqual([3, ["I 1 é", "I 2 a"]]);
    expect(counts).toMatchObject({ records: 3, delivered: 2, quarantined: 1 });
    const listed = JSON.parse(
      (await tailrace(["quarantine", "list", "--json", "--state", "state"], { cwd: folder })).stdout,
    );
    expect(Buffer.from(listed.bytes, "base64").equals(bad)).toBe(true);
    expect(listed).toMatchObject({
      origin: expect.stringContaining("line 1"),
      reason: expect.stringMatching(/^The record/),
    });
  });

  test("on-bad-record=stop names the line", async () => {
    const { code, stderr } = await run([records[0], "{oops"], { options: `${CSV}&on-bad-record=stop` });
    expect([code, stderr]).toEqual([1, expect.stringContaining("records.jsonl, line 2")]);
  });

  test("a refused value is delivered by a redrive, once the schema is given", async () => {
    const sent = [
      JSON.stringify({ ...JSON.parse(canalRow({ after: { id: 1, v: "2" } })), mysqlType: { id: "int", v: "enum" } }),
    ];
    const { folder, code, stderr } = await run(sent, stateful);
    expect([code, stderr]).toEqual([3, expect.stringContaining("--schema")]);
    await tailrace(["quarantine", "redrive", "--state", "state"], { cwd: folder });
    const mended = await run(sent, {
      folder,
      ...stateful,
      schema: "USE shop; CREATE TABLE t (id INT PRIMARY KEY, v ENUM('x', 'y'));",
    });
    expect([mended.code, brief(mended.files)]).toEqual([0, ["I 1 y"]]);
    expect(mended.counts).toMatchObject({ rows: 1, delivered: 1, quarantined: 0 });
  });
});

test.each([
  [["run"], "missing required argument"],
  [["run", "-"], "--sink-uri"],
  [["run", "missing.json", "--sink-uri", "stdout://?protocol=debezium"], "no such file"],
  [["run", "-", "--sink-uri", "file:///tmp/never"], "?protocol=csv"],
  [["run", "-", "--sink-uri", "s4://bucket"], 'Did you mean "s3"'],
  [["run", "-", "--sink-uri", "file:///tmp/never?protocol=csv&delimeter=;"], 'Did you mean "delimiter"'],
  [["run", "-", "--sink-uri", "stdout://?protocol=csv"], "canal-json, debezium"],
  [["run", "-", "--sink-uri", "stdout://?protocol=debezium", "--shards", "0"], "above 0"],
  [["check"], "a file or --stream"],
  [["stats"], "Did you mean status"],
])("%j is wrong usage", async (args, message) => {
  expect(await tailrace(args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});

test("a transaction too large for memory goes out whole, with its deletes first", async () => {
  const ids = Array.from({ length: 20_000 }, (_, id) => id);
  const row = (id, key) => ({ id: key, v: String(id).padEnd(2500, "x") });
  const records = ids.map((id) => canalRow({ before: row(id, id), after: row(id, id + 1), ms: START_MS }));
  const { files, counts } = await run(records, { config: "[source]\nsettle = '100ms'", args: ["--shards", "3"] });
  const digest = (op, { id, v }) => `${op} ${id} ${Number.parseInt(v, 10)} ${v.length}`;
  expect(csvRows(files).map(({ op, ...values }) => digest(op, values))).toEqual([
    ...ids.map((id) => digest("D", row(id, id))),
    ...ids.map((id) => digest("I", row(id, id + 1))),
  ]);
  expect(counts).toMatchObject({ delivered: ids.length, cut: 0 });
});

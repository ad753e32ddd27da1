/**
 * Has release 0.1 write the fixtures of interrupted.test.ts: `node test/compatibility/make.ts`.
 * It makes only those that are missing. Never remake one.
 */
import "../support/offline.ts";
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startAws } from "../support/aws.ts";
import { builtCommit, RELEASED } from "../support/commit.ts";
import { startMysql } from "../support/mysql.ts";
import { freePort } from "../support/ports.ts";
import { seeded } from "../support/random.ts";
import { canalRow, debeziumDdl, debeziumRow, recordsOf, START_MS } from "../support/records.ts";
import { lines, stateOf, workload } from "../support/workload.ts";
import { archivePath, BUCKET, packFolder, packPrefix, saveArchive } from "./archive.ts";

const CSV = "protocol=csv&output-field-header=true&include-commit-ts=true&worker-count=1";
const HIVE = "protocol=parquet&layout=hive&worker-count=1";
const QUEUE = "stdout://?protocol=debezium&partition-num=3&enable-tidb-extension=true";
const BY_KEY = '[[sink.dispatchers]]\nmatcher = ["*.*"]\ntopic = "{table}"\npartition = "index-value"\n';
/** Small rounds, each of which holds its last eight records back. */
const CONFIG = `max-round-bytes = 2000\n[source]\nsettle = "1ms"\ndebezium.decimal-handling = "string"\n`;

/** The input ends by sending an early row again, which is known only from the release's own log. */
function stream(producer) {
  const random = seeded(1);
  const { history, tables } = workload(random, { length: 40, keyless: true });
  const records = recordsOf(history, producer, random);
  return { records: [...records, records[3]], source: stateOf(tables) };
}

/** Debezium loads 60 rows. Once the stream has ended, it changes the first and deletes the second. */
function snapshotAndStream() {
  const rows = Array.from({ length: 60 }, (_, id) => ({ id, note: `loaded ${id}` }));
  const at = { table: "loaded", ms: START_MS - 1000, pos: 4 };
  const later = { table: "loaded", ms: START_MS + 100_000, pos: 100_000 };
  const marker = (id) => ({ 0: "first", 59: "last" })[id] ?? "true";
  const changed = { id: 0, note: "changed" };
  const { records, source } = stream("debezium");
  return {
    records: [
      debeziumDdl("CREATE TABLE loaded (id INT PRIMARY KEY, note VARCHAR(40))", { ...at, snapshot: true }),
      ...rows.map((after) => debeziumRow({ ...at, after, snapshot: marker(after.id) })),
      ...records,
      debeziumRow({ ...later, before: rows[0], after: changed }),
      debeziumRow({ ...later, before: rows[1], row: 1 }),
    ],
    source: { ...source, loaded: lines([changed, ...rows.slice(2)]) },
  };
}

/** Rows 2 and 41 cannot be read without the ENUM's labels, and one line is no record at all. */
function refusals() {
  const row = (id, type) => canalRow({ after: { id, v: "2" }, ms: START_MS + id, types: { id: "int", v: type } });
  const records = Array.from({ length: 50 }, (_, id) =>
    [2, 41].includes(id) ? row(id, "enum").replace('"table":"t"', '"table":"e"') : row(id, "int"),
  );
  return { records: records.toSpliced(4, 0, '{"neither":"this nor that"}') };
}

const release = builtCommit(RELEASED);
const [aws, server] = await Promise.all([startAws(["s3"]), startMysql()]);
const client = (program, ...args) =>
  execFileSync(join(server.bin, program), ["--no-defaults", "-h127.0.0.1", `-P${server.port}`, "-uroot", ...args]);
const dumpReplica = () =>
  String(client("mysqldump", "--skip-comments", "--set-gtid-purged=OFF", "--databases", "shop", "tailrace"));

function released(folder, args, { input = "", env = {} } = {}) {
  const options = { cwd: folder, input, env: { ...process.env, ...env }, encoding: "utf8" };
  return spawnSync(process.execPath, [join(release, "dist/lib/cli/main.js"), ...args], options);
}

/** Input comes through a pipe, since the state remembers a file by its path. */
function run(folder, records, { sink, config, env = {} }) {
  writeFileSync(join(folder, "config.toml"), config);
  const flags = ["--config", "config.toml", "--state", "state", "--shards", "2", "--batch-size", "5"];
  return released(folder, ["run", "-", "--sink-uri", sink, ...flags], { input: `${records.join("\n")}\n`, env });
}

/** Gives what it had printed. */
function killedRun(folder, records, settings, killer, round) {
  const preload = JSON.stringify(join(import.meta.dirname, killer));
  const env = { NODE_OPTIONS: `--require ${preload}`, KILL_IN_ROUND: String(round) };
  const { signal, stdout, stderr } = run(folder, records, { ...settings, env });
  assert.equal(signal, "SIGKILL", stderr);
  return stdout;
}

async function killedLake(folder, name, input, options, round) {
  const settings = { sink: `s3://${BUCKET}/${name}?${options}`, config: CONFIG };
  killedRun(folder, input.records, settings, "kill-while-publishing.cjs", round);
  return { ...input, ...settings, objects: await packPrefix(name) };
}

/** `unsent` is what the release itself, on a copy of the state, prints of the round that it was killed in. */
function killedQueue(folder, input, round) {
  const [settings, copy] = [{ sink: QUEUE, config: CONFIG + BY_KEY }, join(folder, "copy")];
  const sent = killedRun(folder, input.records, settings, "kill-while-printing.cjs", round);
  cpSync(join(folder, "state"), join(copy, "state"), { recursive: true });
  const unsent = killedRun(copy, input.records, settings, "kill-while-printing.cjs", round + 1);
  return { ...input, ...settings, objects: {}, sent, unsent };
}

/** The replica takes the first records, and is down for the next. */
async function abandonedReplica(folder, name, input, taken, missed) {
  const config = `${CONFIG}[consistent]\nlevel = "eventual"\nstorage = "s3://${BUCKET}/${name}"\n`;
  const up = run(folder, input.records.slice(0, taken), { sink: server.uri, config });
  assert.equal(up.status, 0, up.stderr);
  const sink = `mysql://root@127.0.0.1:${await freePort()}/`;
  assert.match(run(folder, input.records.slice(0, missed), { sink, config }).stderr, /unavailable/);
  return { ...input, config, objects: await packPrefix(name), replica: dumpReplica() };
}

const FIXTURES = {
  async "csv-lake"(folder, name) {
    const lake = await killedLake(folder, name, stream("ticdc"), CSV, 5);
    const consumed = released(folder, ["consume", "--upstream-uri", lake.sink, "--downstream-uri", server.uri]);
    assert.equal(consumed.status, 0, consumed.stderr);
    return { ...lake, replica: dumpReplica() };
  },
  "hive-lake": (folder, name) => killedLake(folder, name, snapshotAndStream(), HIVE, 9),
  "hive-lake-in-snapshot": (folder, name) => killedLake(folder, name, snapshotAndStream(), HIVE, 2),
  quarantine: (folder, name) => killedLake(folder, name, refusals(), CSV, 2),
  queue: (folder) => killedQueue(folder, stream("ticdc"), 3),
  replica(folder, name) {
    const input = snapshotAndStream();
    const endOfTransaction = (pos) => input.records.findIndex((record) => record.includes(`"pos":${pos},`));
    return abandonedReplica(folder, name, input, endOfTransaction(1500), endOfTransaction(3000));
  },
  "replica-in-snapshot": (folder, name) => abandonedReplica(folder, name, snapshotAndStream(), 20, 40),
};

try {
  await aws.createBucket(BUCKET);
  for (const [name, make] of Object.entries(FIXTURES)) {
    if (existsSync(archivePath(name))) continue;
    const folder = mkdtempSync(join(tmpdir(), "tailrace-fixture-"));
    client("mysql", "-e", "DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace; CREATE DATABASE shop");
    const made = await make(folder, name);
    const { enqueued, flushed, round, counts } = JSON.parse(
      readFileSync(join(folder, "state/items/changefeeds/default.json"), "utf8"),
    ).body;
    assert(flushed > 0 && enqueued > flushed, `${name} needs a flushed round and one that is not.`);
    const { loadRound } = await import(join(release, "dist/lib/engine/rounds.js"));
    const { directoryObjects } = await import(join(release, "dist/lib/stores/directory-objects.js"));
    const { manifest } = await loadRound({ objects: directoryObjects(join(folder, "state/objects")) }, round);
    saveArchive(name, { ...made, state: packFolder(join(folder, "state")) });
    console.log(name, JSON.stringify({ enqueued, flushed, heldBytes: manifest.progress.heldBytes, ...counts }));
    rmSync(folder, { recursive: true });
  }
} finally {
  await Promise.all([aws.stop(), server.stop()]);
}

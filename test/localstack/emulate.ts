/**
 * npm run emulate [-- <endpoint>]
 * Deploys the shop example to an emulator, shows what it delivers, and opens a shell whose AWS is that emulator.
 */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import pRetry from "p-retry";
import { awsCliTools } from "../../scripts/toolchain.mjs";
import { useEmulator } from "./emulator.ts";

const root = join(import.meta.dirname, "../..");
const [CDK, TAILRACE] = ["node_modules/.bin/cdk", "dist/lib/cli/main.js"].map((path) => join(root, path));
const run = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: root })).stdout;

async function deploy() {
  const folder = mkdtempSync(join(tmpdir(), "tailrace-emulate-"));
  const outputs = join(folder, "outputs.json");
  const cdk = (...args) => run(CDK, ...args, "-c", "config=examples/shop/tailrace.toml", "-o", join(folder, "cdk.out"));
  try {
    await cdk("bootstrap");
    await cdk("deploy", "--require-approval", "never", "--outputs-file", outputs);
    return JSON.parse(readFileSync(outputs, "utf8")).Tailrace;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function deliverExample(stream) {
  const example = "examples/shop/changes.jsonl";
  const sent = readFileSync(join(root, example), "utf8").trim().split("\n").length;
  await run(TAILRACE, "send", example, "--stream", stream);
  const requireDelivered = async () => {
    const [{ counts, lagMs }] = JSON.parse(await run(TAILRACE, "status", "--stack", "Tailrace", "--json")).changefeeds;
    if (counts?.records !== sent || lagMs > 0) throw new Error("The emulator's functions did not deliver the example.");
  };
  await pRetry(requireDelivered, { retries: 90, factor: 1 });
}

/** With no start-up file, since one could point it back at a real account. */
async function openShell(variables) {
  const env = { ...process.env, ...variables, PS1: "(emulator) $ " };
  const [code] = await once(spawn("bash", ["--norc"], { cwd: root, env, stdio: "inherit" }), "close");
  return code;
}

for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) delete process.env[name];
await import("../support/offline.ts");

let emulator;
try {
  Object.assign(process.env, {
    AWS_DEFAULT_REGION: process.env.AWS_REGION,
    PATH: awsCliTools() + delimiter + process.env.PATH,
  });
  emulator = await useEmulator(process.argv[2]);
  console.log(`Deploying examples/shop/tailrace.toml to the emulator at ${process.env.AWS_ENDPOINT_URL}.`);
  const { SourceStream, LakeBucket } = await deploy();
  console.log("Sending the shop's changes to its stream. The lake then holds:\n");
  await deliverExample(SourceStream);
  console.log(await run("aws", "s3", "ls", "--recursive", `s3://${LakeBucket}/`));
  console.log("In this shell, aws, npx cdk and npx tailrace use the emulator; see docs/emulator.md. End it with exit.");
  process.exitCode = await openShell({ STREAM: SourceStream, BUCKET: LakeBucket });
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await emulator?.stop();
}

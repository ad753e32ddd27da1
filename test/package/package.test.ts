/** The package as a user gets it: installed in a project of their own, far from this checkout. */
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { csvRows, filesIn } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const root = join(import.meta.dirname, "../..");
const { peerDependencies, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const runIn = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });

const APP = `
import { App, Stack } from "aws-cdk-lib";
import { Bucket } from "aws-cdk-lib/aws-s3";
import * as library from "tailrace";

const app = new App({ outdir: "cdk.out" });
const stack = new Stack(app, "Own");
const sinkUri = \`s3://\${new Bucket(stack, "Lake").bucketName}/cdc?protocol=parquet&layout=hive\`;
const props: library.TailraceProps = { changefeeds: { lake: { sinkUri, settings: { "flush-interval": "30s" } } } };
new library.Tailrace(stack, "Cdc", props);
library.stackFromToml(app, "node_modules/tailrace/tailrace.toml");
app.synth();
console.log(Object.keys(library).join());
`;

const SOURCES = {
  "npm pack": (folder) =>
    join(folder, runIn(root, "npm", "pack", "--silent", "--pack-destination", folder).trim().split("\n").at(-1)),
  "a git URL"(folder) {
    const ignored = [".git", ...readFileSync(join(root, ".gitignore"), "utf8").split(/\/?\n/)];
    cpSync(root, folder, { recursive: true, filter: (path) => path === root || !ignored.includes(basename(path)) });
    runIn(folder, "git", "init");
    runIn(folder, "git", "add", ".");
    runIn(folder, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "All");
    return `git+${pathToFileURL(folder)}`;
  },
};

test.each(Object.keys(SOURCES))("installed from %s, it runs the example and synthesizes without Docker", (source) => {
  const project = scratch();
  const install = (...packages) => runIn(project, "npm", "install", "--no-audit", "--no-fund", ...packages);
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  install(SOURCES[source](scratch()));

  const example = "node_modules/tailrace/examples/shop";
  const sink = `${pathToFileURL(project)}/lake?protocol=csv`;
  const args = ["run", `${example}/changes.jsonl`, "--config", `${example}/changefeed.toml`, "--sink-uri", sink];
  const counts = JSON.parse(runIn(project, "node_modules/.bin/tailrace", ...args, "--json"));
  expect(counts).toMatchObject({ duplicates: 1, quarantined: 0 });
  expect(csvRows(filesIn(join(project, "lake"))).length).toBeGreaterThanOrEqual(counts.delivered);
  expect(existsSync(join(project, "node_modules/aws-cdk-lib"))).toBe(false);

  install(...Object.keys(peerDependencies).map((name) => `${name}@${devDependencies[name]}`));
  writeFileSync(join(project, "app.ts"), APP);
  const typeRoots = join(root, "node_modules/@types");
  const checks = ["--noEmit", "--strict", "--module", "nodenext", "--typeRoots", typeRoots, "--types", "node"];
  runIn(project, join(root, "node_modules/.bin/tsc"), ...checks, "app.ts");
  expect(runIn(project, process.execPath, "app.ts").trim()).toBe("Tailrace,stackFromToml");
  for (const stack of ["Own", "Tailrace"]) {
    const { Resources } = JSON.parse(readFileSync(join(project, `cdk.out/${stack}.template.json`), "utf8"));
    const functions = Object.values(Resources).filter(({ Type }) => Type === "AWS::Lambda::Function");
    const bundles = functions.map(({ Properties }) => `asset.${basename(Properties.Code.S3Key, ".zip")}/index.mjs`);
    expect(bundles.map((path) => existsSync(join(project, "cdk.out", path)))).toEqual([true, true]);
  }
});

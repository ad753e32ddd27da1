// The least that publishing a lake's files can cost: each gets its name once it is whole, and an index follows each data file.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

const [listing, folder] = process.argv.slice(2);
const files = JSON.parse(readFileSync(listing, "utf8"));
const bytes = Buffer.alloc(Math.max(...files.map(({ size }) => size)), "x");
const made = new Set();

function publish(path, body) {
  if (!made.has(dirname(path))) mkdirSync(dirname(path), { recursive: true });
  made.add(dirname(path));
  writeFileSync(join(folder, "draft"), body);
  renameSync(join(folder, "draft"), path);
}

// By name, so that each round's files come together.
for (const { path, size } of files.sort((a, b) => (basename(a.path) < basename(b.path) ? -1 : 1))) {
  if (path.endsWith(".index")) continue;
  publish(join(folder, path), bytes.subarray(0, size));
  if (path.endsWith(".csv")) publish(join(folder, dirname(path), "meta/CDC.index"), `${basename(path)}\n`);
}
